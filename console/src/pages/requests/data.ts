import { useGraph } from '../../api/cache';
import { graphql } from '../../gql';
import type { OffersQuery, ShownRequestFragment } from '../../gql/graphql';
import { shortName, withQuery } from '../../lib/text';

export type AccessRequest = ShownRequestFragment;
export type Offer = OffersQuery['offers'][number];

graphql(`
  fragment ShownRequest on AccessRequest {
    id
    policy
    role
    scope
    within
    requester
    reason
    duration
    cluster
    namespace
    state
    createdAt
    approvedBy
    approvalsNeeded
    approvers
    warnings
    endsAt
    closedAt
    closedBy
    closedReason
    canAnswer
    canRevoke
    canExtend
    extends
    extendedBy
    signInNeeded {
      provider
      acr
      why
    }
  }
`);

const Requests = graphql(`
  query Requests {
    accessRequests {
      ...ShownRequest
    }
  }
`);

const OneRequest = graphql(`
  query OneRequest($id: String!) {
    accessRequest(id: $id) {
      ...ShownRequest
    }
  }
`);

const Offers = graphql(`
  query Offers {
    offers {
      policy
      description
      role
      scope
      within
      maxDuration
      approvalsNeeded
      signInNeeded {
        provider
        acr
        why
      }
    }
  }
`);

export const useRequests = () => useGraph(Requests, {});
export const useRequest = (id: string) => useGraph(OneRequest, { id });
export const useOffers = () => useGraph(Offers, {});
export const useOffer = (policy: string) => useOffers().data?.offers.find((offer) => offer.policy === policy);

/** Chat messages link to this address too. */
export const requestHref = (id: string) => withQuery('/requests', { id });

export const isOpen = ({ state }: AccessRequest) => state === 'Pending' || state === 'Active';

/** Names a request in a button, a title or a message, such as `payments-shell for ana@acme.example`. */
export const subjectOf = ({ policy, requester }: AccessRequest) => `${shortName(policy)} for ${requester}`;
