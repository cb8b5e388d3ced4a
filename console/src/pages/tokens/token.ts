// What is known of a token, and how it is named.

import { graphql } from '../../gql';
import type { TokenFactsFragment } from '../../gql/graphql';
import { roleName } from '../../lib/text';

graphql(`
  fragment TokenFacts on Token {
    id
    kind
    description
    only {
      role
      cluster
      namespace
    }
    issuedBy
    issuedAt
    expiresAt
  }
`);

export type Token = TokenFactsFragment;

export const isSignIn = (token: Token) => token.kind === 'sign-in';

/** Two tokens can have one description, so show the ID beside it. */
export function nameOf(token: Token) {
  if (isSignIn(token)) return 'Sign-in';
  return token.description || 'Token with no description';
}

/** What a token may do, in words. */
export function reachOf({ only }: Token) {
  if (!only) return 'All that you can';
  const parts = [`Only ${roleName(only.role)}`];
  if (only.cluster) parts.push(`in the cluster ${only.cluster}`);
  if (only.namespace) parts.push(`in the namespace ${only.namespace}`);
  return parts.join(', ');
}
