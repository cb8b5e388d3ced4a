import { useGraph } from '../../api/cache';
import { graphql } from '../../gql';
import type { OffersQuery, RequestsQuery } from '../../gql/graphql';

export type AccessRequest = RequestsQuery['accessRequests'][number];
export type Offer = OffersQuery['offers'][number];

const Requests = graphql(`
  query Requests {
    accessRequests {
      id
      policy
      role
      scope
      requester
      reason
      duration
      cluster
      namespace
      state
      createdAt
      approvedBy
      approvalsNeeded
      endsAt
      closedBy
      closedReason
      canAnswer
      canRevoke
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
      maxDuration
      approvalsNeeded
    }
  }
`);

export const useRequests = () => useGraph(Requests, {});
export const useOffers = () => useGraph(Offers, {});

export const isOpen = ({ state }: AccessRequest) => state === 'Pending' || state === 'Active';
