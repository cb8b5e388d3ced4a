// The objects of one resource in one cluster, with the history that watches resume from.
import { randomUUID } from 'node:crypto';
import { ApiError, type KubeObject, type Preconditions } from './objects.ts';

const HISTORY_LENGTH = 1000;

export interface Change {
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  object: KubeObject;
}

export type Listener = (change: Change) => void;

export class Collection {
  /** That of the latest change. */
  version = 1;
  readonly listeners = new Set<Listener>();
  readonly #objects = new Map<string, KubeObject>();
  readonly #history: Change[] = [];

  all(): KubeObject[] {
    return [...this.#objects.values()];
  }

  find(namespace: string | undefined, name: string | undefined): KubeObject | undefined {
    return this.#objects.get(keyOf(namespace, name));
  }

  get(namespace: string | undefined, name: string): KubeObject {
    const object = this.find(namespace, name);
    if (!object) throw new ApiError(404, 'NotFound', `"${name}" not found`);
    return object;
  }

  create(object: KubeObject): KubeObject {
    const { namespace, generateName } = object.metadata;
    const uid = randomUUID();
    const name = object.metadata.name ?? `${generateName}${uid.slice(0, 5)}`;
    if (this.find(namespace, name)) throw new ApiError(409, 'AlreadyExists', `"${name}" already exists`);
    const metadata = { ...object.metadata, name, uid, creationTimestamp: new Date().toISOString() };
    return this.#commit('ADDED', { ...object, metadata });
  }

  /** The new object's UID and version, if it has them, must be those of the old. */
  replace(old: KubeObject, object: KubeObject): KubeObject {
    check(old, object.metadata);
    const { uid, creationTimestamp } = old.metadata;
    return this.#commit('MODIFIED', { ...object, metadata: { ...object.metadata, uid, creationTimestamp } });
  }

  delete(old: KubeObject, preconditions: Preconditions): KubeObject {
    check(old, preconditions);
    return this.#commit('DELETED', old);
  }

  /** The changes after a version, or undefined if some have been forgotten. */
  changesAfter(version: number): Change[] | undefined {
    const count = this.version - version;
    if (count < 0 || count > this.#history.length) return undefined;
    return this.#history.slice(this.#history.length - count);
  }

  #commit(type: Change['type'], given: KubeObject): KubeObject {
    this.version += 1;
    const object = { ...given, metadata: { ...given.metadata, resourceVersion: String(this.version) } };
    const key = keyOf(object.metadata.namespace, object.metadata.name);
    if (type === 'DELETED') {
      this.#objects.delete(key);
    } else {
      this.#objects.set(key, object);
    }

    const change = { type, object };
    this.#history.push(change);
    if (this.#history.length > HISTORY_LENGTH) this.#history.shift();
    for (const listener of this.listeners) listener(change);
    return object;
  }
}

function keyOf(namespace: string | undefined, name: string | undefined): string {
  return `${namespace ?? ''}/${name}`;
}

function check(object: KubeObject, preconditions: Preconditions): void {
  for (const field of ['uid', 'resourceVersion'] as const) {
    const wanted = preconditions[field];
    if (wanted && wanted !== object.metadata[field]) {
      throw new ApiError(409, 'Conflict', `Precondition failed: ${field} is ${object.metadata[field]}, not ${wanted}`);
    }
  }
}
