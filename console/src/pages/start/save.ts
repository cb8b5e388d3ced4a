// Storing what the forms describe, without ever replacing an object that someone else has made.

import { useMutation } from '@tanstack/react-query';
import { parse } from 'yaml';
import { doubtLostAnswer, refresh } from '../../api/cache';
import { ApiError, hasCode, request } from '../../api/client';
import { graphql } from '../../gql';
import { announce } from '../policy/Enforcement';
import { keyOf } from '../policy/kinds';

// Every server has this binding, so reading it gives the current revision.
const Revision = graphql(`
  query CurrentRevision {
    objects(kind: "RoleBinding", namespace: "keelward-builtin", name: "admins") {
      revision
    }
  }
`);

const Provider = graphql(`
  query ProviderToEdit($name: String!) {
    objects(kind: "IdentityProvider", name: $name) {
      yaml
    }
  }
`);

const Apply = graphql(`
  mutation ApplySetup($sources: [SourceInput!]!, $dryRun: Boolean!, $ifUnchangedSince: Int) {
    apply(sources: $sources, dryRun: $dryRun, ifUnchangedSince: $ifUnchangedSince) {
      revision
      changes {
        verb
        object
      }
      warnings {
        message
      }
      notInForce {
        object
        reason
      }
    }
  }
`);

export interface Manifest<Spec = object> {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
  spec: Spec;
}

/** The fields of an IdentityProvider that these forms change. It keeps its others, and its secret's mark. */
export interface ProviderSpec {
  issuer: string;
  signIn: { clientId: string; clientSecret?: string; emailDomains: string[] };
  teams?: { team: string; value: string }[];
}

export interface Plan {
  /** Objects that must not exist yet. */
  create: Manifest[];
  /** A change that the form has announced. It is made to the provider as that is when the plan is saved. */
  editProvider?: { name: string; edit: (spec: ProviderSpec) => ProviderSpec };
}

export const manifest = (kind: string, name: string, spec: object, namespace?: string): Manifest => ({
  apiVersion: 'keelward.dev/v1',
  kind,
  metadata: { name, namespace },
  spec,
});

const refusal = (message: string) => new ApiError({ message, extensions: { code: 'BAD_INPUT' } });

async function editedProvider({ name, edit }: NonNullable<Plan['editProvider']>): Promise<Manifest> {
  const { objects } = await request(Provider, { name });
  const provider = parse(objects[0]?.yaml ?? '') as Manifest<ProviderSpec>;
  return { ...provider, spec: edit(provider.spec) };
}

/** The dry run shows that each object is new, and `ifUnchangedSince` that this still holds when it is written. */
async function save({ create, editProvider }: Plan) {
  const ifUnchangedSince = (await request(Revision, {})).objects[0]?.revision ?? 0;
  const objects = editProvider ? [...create, await editedProvider(editProvider)] : create;
  const sources = objects.map((object, index) => ({ name: `${index}.json`, text: JSON.stringify(object) }));

  const { changes } = (await request(Apply, { sources, dryRun: true })).apply;
  const created = changes.filter(({ verb }) => verb === 'create').map(({ object }) => object);
  const wanted = create.map(({ kind, metadata }) => keyOf({ kind, ...metadata }));
  const taken = wanted.filter((key) => !created.includes(key));
  if (taken.length > 0) {
    throw refusal(`Nothing was saved, because it would replace ${taken.join(' and ')}. Choose another name.`);
  }
  return (await request(Apply, { sources, dryRun: false, ifUnchangedSince }).catch(doubtLostAnswer)).apply;
}

/** The server's own message quotes lines of a file, which nobody here has seen and which may hold the secret. */
function inFormTerms(error: unknown) {
  if (hasCode(error, 'CONFLICT')) {
    return refusal('Nothing was saved, because someone has just changed one of these objects. Try again.');
  }
  if (!(error instanceof ApiError) || error.problems.length === 0) return error;
  const lines = error.problems
    .filter(({ severity }) => severity === 'error')
    .map(({ object, field, message, hint }) =>
      [object, field, hint ? `${message} (${hint})` : message].filter(Boolean).join(': '),
    );
  return refusal(['Nothing was saved.', ...lines].join('\n'));
}

/** Saves a plan, whole or not at all, and announces it as `what` with any warnings. */
export function useSave(onDone: () => void) {
  return useMutation({
    mutationFn: async ({ what, ...plan }: Plan & { what: string }) => {
      const applied = await save(plan).catch((error: unknown) => {
        throw inFormTerms(error);
      });
      announce(what, { ...applied, warnings: applied.warnings.map(({ message }) => message) });
    },
    onSuccess: onDone,
    onSettled: () => void refresh(),
  });
}
