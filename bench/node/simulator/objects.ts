// Kubernetes objects, as far as the simulator looks into them, and the ways to pick some.

export interface Metadata {
  name?: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  creationTimestamp?: string;
  labels?: Record<string, string>;
}

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: Metadata;
  type?: string;
  subjects?: { name: string }[];
}

export type Preconditions = Pick<Metadata, 'uid' | 'resourceVersion'>;

/** A request that is answered with a `Status`. */
export class ApiError extends Error {
  readonly code: number;
  readonly reason: string;

  constructor(code: number, reason: string, message: string) {
    super(message);
    this.code = code;
    this.reason = reason;
  }

  toStatus(): object {
    const { code, reason, message } = this;
    return { apiVersion: 'v1', kind: 'Status', metadata: {}, status: 'Failure', code, reason, message };
  }
}

/** Something that a real API server does and this one does not. It fails the benchmark. */
export class NotSimulated extends Error {}

export type Selector = (object: KubeObject) => boolean;

/** The objects that a list or a watch asks for. Only terms of the form `key=value`, and a label's `key`, are understood. */
export function selectorOf(namespace: string | undefined, query: URLSearchParams): Selector {
  const labels = termsOf(query.get('labelSelector'));
  const fields = termsOf(query.get('fieldSelector'));
  return (object) => {
    if (namespace !== undefined && object.metadata.namespace !== namespace) return false;
    if (!labels.every(([key, value]) => hasLabel(object, key, value))) return false;
    return fields.every(([key, value]) => fieldOf(object, key) === value);
  };
}

/** With no value, any will do. */
function hasLabel(object: KubeObject, key: string, value: string | undefined): boolean {
  const found = object.metadata.labels?.[key];
  return value === undefined ? found !== undefined : found === value;
}

function termsOf(selector: string | null): [string, string | undefined][] {
  if (!selector) return [];
  return selector.split(',').map((term) => {
    const [, key, value] = /^([^=! ]+)(?:=([^=]*))?$/.exec(term) ?? [];
    if (key === undefined) throw new NotSimulated(`the selector ${term}`);
    return [key, value];
  });
}

function fieldOf(object: KubeObject, field: string): string | undefined {
  if (field === 'type') return object.type;
  if (field === 'metadata.name') return object.metadata.name;
  throw new NotSimulated(`selecting by ${field}`);
}
