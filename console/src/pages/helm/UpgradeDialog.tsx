import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import { ASK_ONCE } from '../../api/cache';
import { request } from '../../api/client';
import { inCluster, useDecisions } from '../../api/decisions';
import { describeError } from '../../api/errors';
import type { ReleaseRowFragment } from '../../gql/graphql';
import { Yaml } from '../../ui/Code';
import { Checkbox } from '../../ui/fields';
import { Loading, Notice } from '../../ui/states';
import { ChartDialog } from './ChartDialog';
import { ChartFields, type ChartSource } from './ChartFields';
import { installedOf, ReadValues, useRevisionsOf } from './history';
import type { Release } from './release';

/** A revision's values, or why they cannot be shown. It has neither while they load. */
function useValues(release: Release, revision: number): { text?: string; whyNot?: string } {
  const { read } = useDecisions({ read: inCluster('helm/releases/readValues', release) });
  const { data, error } = useQuery({
    queryKey: ['helmValues', release, revision],
    queryFn: ({ signal }) => request(ReadValues, { ...release, revision }, signal),
    enabled: read?.allowed === true,
    ...ASK_ONCE,
  });
  if (read?.allowed === false) return { whyNot: read.error ?? read.reason };
  return { text: data?.helmValues, whyNot: error ? describeError(error) : undefined };
}

interface Props {
  release: Release;
  installed: ReleaseRowFragment;
  onClose: () => void;
}

/** Upgrades a release, starting from the chart, the version and the values that are installed. */
export function UpgradeDialog({ release, installed, onClose }: Props) {
  const { revision, chart, chartVersion } = installed;
  const [source, setSource] = useState<ChartSource>({ repository: '', name: chart, version: chartVersion });
  const { text, whyNot } = useValues(release, revision);
  const [typed, setTyped] = useState<string | null>(null);
  const values = typed ?? text ?? null;
  const isLoading = text === undefined && whyNot === undefined;
  const installedNow = installedOf(useRevisionsOf(release));
  const isOutdated = installedNow?.status === 'deployed' && installedNow.revision !== revision;

  return (
    <ChartDialog
      title={`Upgrade ${release.name}`}
      order={{ verb: 'Upgrade', release, source, values }}
      isBlocked={isLoading}
      onClose={onClose}
    >
      {isOutdated && (
        <Notice tone="warn">
          Revision {installedNow.revision} has been deployed since this form was filled in from revision {revision}.
          Upgrading from here can undo what it changed.
        </Notice>
      )}
      <ChartFields source={source} installed={installed} onChange={setSource} />
      {isLoading && <Loading />}
      {whyNot !== undefined && (
        <>
          <Notice tone="info">
            The release’s values cannot be shown: {whyNot}. It keeps them, unless you replace them all.
          </Notice>
          <Checkbox
            label="Replace all of its values"
            checked={typed !== null}
            onChange={(replaces) => setTyped(replaces ? '' : null)}
          />
        </>
      )}
      {values !== null && (
        <div className="field">
          <span className="label">Values</span>
          <Yaml label="Values" value={values} onChange={setTyped} />
          <small>
            {text !== undefined && `These began as the values of revision ${revision}. `}
            What is here replaces all of the release’s values. With nothing or <code>{'{}'}</code>, only the chart’s
            defaults are left.
          </small>
        </div>
      )}
    </ChartDialog>
  );
}
