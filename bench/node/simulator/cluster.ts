// One simulated cluster: a collection for each resource that has been asked for.
import { Collection } from './collection.ts';

export class Cluster {
  /** How many POSTs, PUTs, PATCHes and DELETEs of RBAC objects it has been sent, whether or not they succeeded. */
  rbacWrites = 0;
  readonly #collections = new Map<string, Collection>();

  constructor(namespaces: string[]) {
    for (const name of ['default', 'kube-system', ...namespaces]) {
      const metadata = { name, labels: { 'kubernetes.io/metadata.name': name } };
      this.collection('namespaces').create({ apiVersion: 'v1', kind: 'Namespace', metadata });
    }
  }

  collection(resource: string): Collection {
    let collection = this.#collections.get(resource);
    if (!collection) {
      collection = new Collection();
      this.#collections.set(resource, collection);
    }
    return collection;
  }

  /** Whether some binding names this user or group. */
  binds(subject: string): boolean {
    const bindings = [...this.collection('rolebindings').all(), ...this.collection('clusterrolebindings').all()];
    return bindings.some((binding) => binding.subjects?.some(({ name }) => name === subject));
  }
}
