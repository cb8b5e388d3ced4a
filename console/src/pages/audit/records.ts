// Reading the audit log, a page at a time.

import { request } from '../../api/client';
import { graphql } from '../../gql';
import type { AuditFilter } from '../../gql/graphql';

const Records = graphql(`
  query Audit($filter: AuditFilter!, $before: Int, $first: Int!) {
    audit(filter: $filter, before: $before, first: $first) {
      id
      time
      principal
      actingFor
      operation
      action
      cluster
      resource
      namespace
      name
      container
      image
      command
      accessRequest
      recording
      recordingDigest
      durationSeconds
      exitStatus
      outcome
      binding
      reason
      policyVersion
      requestId
      credential
      credentialDescription
      client
      count
    }
  }
`);

/** The newest `first` records that match and are older than the ID `before`, the newest first. */
export async function readRecords(filter: AuditFilter, before: number | null, first: number, signal: AbortSignal) {
  const { audit } = await request(Records, { filter, before, first }, signal);
  return audit.reverse();
}
