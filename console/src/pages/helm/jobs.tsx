// The latest job of each release, which can be read long after its dialog was closed.

import { useQuery } from '@tanstack/react-query';
import { pollEvery } from '../../api/cache';
import { request } from '../../api/client';
import { describeError } from '../../api/errors';
import { graphql } from '../../gql';
import type { HelmJobsQuery, HelmJobsQueryVariables, HelmJobState } from '../../gql/graphql';
import { spaced } from '../../lib/text';
import { Section } from '../../ui/Page';
import { Notice, usable } from '../../ui/states';
import { When } from '../../ui/Time';

const Jobs = graphql(`
  query HelmJobs($cluster: String!, $namespace: String, $release: String) {
    helmJobs(cluster: $cluster, namespace: $namespace, release: $release) {
      id
      operation
      namespace
      release
      startedBy
      startedAt
      state
      error
    }
  }
`);

type Job = HelmJobsQuery['helmJobs'][number];

const POLL_MS = 2_000;

export const hasFailed = ({ state }: { state: HelmJobState }) => state === 'FAILED' || state === 'INTERRUPTED';
export const isUnderWay = (job: { state: HelmJobState }) => job.state !== 'SUCCEEDED' && !hasFailed(job);

/** The jobs of a place or of one release. It asks again for as long as one is under way. */
export const useJobs = (variables: HelmJobsQueryVariables) =>
  useQuery({
    queryKey: ['helmJobs', variables],
    queryFn: async ({ signal }) => (await request(Jobs, variables, signal)).helmJobs,
    refetchInterval: (query) => pollEvery(query.state.data?.some(isUnderWay) ? POLL_MS : false)(query),
    staleTime: 0,
  });

function JobNotice({ job }: { job: Job }) {
  return (
    <Notice tone={hasFailed(job) ? 'warn' : 'info'}>
      <strong>
        {spaced(job.state)}: {job.operation} of {job.release} in {job.namespace}
      </strong>
      {job.error && <p>{job.error}</p>}
      <small>
        Started by {job.startedBy}, <When at={job.startedAt} />
      </small>
    </Notice>
  );
}

/** The jobs that are under way or have failed, newest first. One that has succeeded shows in its release. */
export function UnfinishedJobs({ jobs }: { jobs: ReturnType<typeof useJobs> }) {
  const shown = (usable(jobs) ?? [])
    .filter(({ state }) => state !== 'SUCCEEDED')
    .sort((a, b) => Date.parse(b.startedAt) - Date.parse(a.startedAt));
  if (shown.length === 0 && !jobs.error) return null;
  return (
    <Section
      title="Jobs"
      lead="A release’s latest job is here while it runs and if it fails, for whoever started it and for auditors."
    >
      {jobs.error && <Notice tone="warn">The jobs could not be read: {describeError(jobs.error)}</Notice>}
      {shown.map((job) => (
        <JobNotice key={job.id} job={job} />
      ))}
    </Section>
  );
}
