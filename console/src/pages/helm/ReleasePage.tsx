import { ArrowUpCircle, Trash2 } from 'lucide-react';
import { useLocation } from 'wouter';
import { useRefetchWhenAnnounced } from '../../api/announced';
import { useChange, useGraph } from '../../api/cache';
import { inCluster, useIsAllowed } from '../../api/decisions';
import { graphql } from '../../gql';
import type { ReleaseRowFragment } from '../../gql/graphql';
import { withQuery } from '../../lib/text';
import { Guarded } from '../../ui/Button';
import { FormDialog, useDialog } from '../../ui/Dialog';
import { Page, Section } from '../../ui/Page';
import { Loaded, Notice, usable } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { useSteadyRows } from '../../ui/useSteadyRows';
import { History, installedOf, useRevisionsOf } from './history';
import { JobDialog } from './JobDialog';
import { UnfinishedJobs, useJobs } from './jobs';
import { REVISION_COLUMNS, StatusBadge, useMayChange, type Release } from './release';
import { UpgradeDialog } from './UpgradeDialog';
import { Values } from './Values';

const Status = graphql(`
  subscription HelmStatus($cluster: String!, $namespace: String!, $name: String!) {
    helmReleaseStatus(cluster: $cluster, namespace: $namespace, name: $name) {
      revision
      status
    }
  }
`);

const RollBack = graphql(`
  mutation HelmRollback($release: ReleaseInput!, $revision: Int!) {
    helmRollback(release: $release, revision: $revision) {
      id
    }
  }
`);

const Uninstall = graphql(`
  mutation HelmUninstall($release: ReleaseInput!) {
    helmUninstall(release: $release) {
      id
    }
  }
`);

interface ChangeProps {
  release: Release;
  /** The latest revision when the dialog opened. */
  seen: ReleaseRowFragment | undefined;
  onClose: () => void;
}

/** Whether the release has been changed since it was seen, or another has been installed under its name. */
function useHasMovedOn({ release, seen }: ChangeProps) {
  const latest = useRevisionsOf(release)?.[0];
  return latest !== undefined && (latest.revision !== seen?.revision || latest.updated !== seen.updated);
}

const MOVED_ON = <Notice tone="warn">The release has changed since you opened this. Close it, and look again.</Notice>;

function RollbackDialog({ revision, ...props }: ChangeProps & { revision: number }) {
  const { release, onClose } = props;
  const hasMovedOn = useHasMovedOn(props);
  const start = useChange(RollBack);
  const title = `Roll ${release.name} back to revision ${revision}`;
  if (start.data)
    return <JobDialog id={start.data.helmRollback.id} title={title} onClose={onClose} onBack={() => start.reset()} />;
  return (
    <FormDialog
      title={title}
      verb="Roll back"
      disabled={hasMovedOn}
      progress={start}
      onSubmit={() => start.mutate({ release, revision })}
      onClose={onClose}
    >
      {hasMovedOn && MOVED_ON}
      <p>That revision’s chart and values are applied again, as a new revision.</p>
    </FormDialog>
  );
}

function UninstallDialog({ onGone, ...props }: ChangeProps & { onGone: () => void }) {
  const { release, onClose } = props;
  const hasMovedOn = useHasMovedOn(props);
  const start = useChange(Uninstall);
  const title = `Uninstall ${release.name}`;
  if (start.data) {
    return (
      <JobDialog
        id={start.data.helmUninstall.id}
        title={title}
        onClose={(isGone) => (isGone ? onGone() : onClose())}
        onBack={() => start.reset()}
      />
    );
  }
  return (
    <FormDialog
      title={title}
      verb="Uninstall"
      disabled={hasMovedOn}
      confirm={release.name}
      progress={start}
      onSubmit={() => start.mutate({ release })}
      onClose={onClose}
    >
      {hasMovedOn && MOVED_ON}
      <p>
        Its objects and its history are removed from {release.namespace} in {release.cluster}. This cannot be undone.
      </p>
    </FormDialog>
  );
}

/** The history, read again whenever the release changes, by whichever Helm. */
function useHistory(release: Release) {
  const history = useGraph(History, release);
  const isAllowed = useIsAllowed(inCluster('helm/releases/read', release));
  useRefetchWhenAnnounced(history, Status, isAllowed && history.isFetched ? release : null);
  return history;
}

interface HistoryProps {
  release: Release;
  revisions: ReleaseRowFragment[];
  onRollBack: (revision: number) => void;
}

/** The oldest is first, so that a new revision moves no other's button. */
function HistoryTable({ release, revisions, onRollBack }: HistoryProps) {
  const decision = useMayChange('rollback', release);
  const { rows, isGone } = useSteadyRows(revisions.toReversed(), (row) => row.revision);
  const rollback: Column<ReleaseRowFragment> = {
    name: 'Roll back',
    width: '9rem',
    isActions: true,
    cell: ({ revision }) =>
      revision !== revisions[0]?.revision && (
        <Guarded
          decision={decision}
          aria-label={`Roll back to revision ${revision}`}
          onClick={() => onRollBack(revision)}
        >
          Roll back
        </Guarded>
      ),
  };
  return (
    <Table
      label="History"
      rows={rows}
      isGone={isGone}
      columns={[...REVISION_COLUMNS, rollback]}
      rowKey={(row) => row.revision}
      empty={null}
    />
  );
}

export function ReleasePage({ release }: { release: Release }) {
  const { cluster, namespace, name } = release;
  const [, navigate] = useLocation();
  const [dialog, open] = useDialog();
  const history = useHistory(release);
  const jobs = useJobs({ cluster, namespace, release: name });
  const may = { upgrade: useMayChange('upgrade', release), uninstall: useMayChange('uninstall', release) };
  const revisions = usable(history)?.helmHistory;
  const latest = revisions?.[0];
  const installed = installedOf(revisions);
  const listHref = withQuery('/helm', { cluster, namespace });
  const rollBack = (revision: number) =>
    open((close) => <RollbackDialog release={release} seen={latest} revision={revision} onClose={close} />);
  return (
    <Page
      title={name}
      lead={`Helm release in ${cluster} / ${namespace}`}
      back={{ href: listHref, label: 'Releases' }}
      badge={latest && <StatusBadge status={latest.status} />}
      actions={
        installed && (
          <>
            <Guarded
              decision={may.upgrade}
              icon={ArrowUpCircle}
              onClick={() => open((close) => <UpgradeDialog release={release} installed={installed} onClose={close} />)}
            >
              Upgrade
            </Guarded>
            <Guarded
              decision={may.uninstall}
              icon={Trash2}
              onClick={() =>
                open((close) => (
                  <UninstallDialog release={release} seen={latest} onClose={close} onGone={() => navigate(listHref)} />
                ))
              }
            >
              Uninstall
            </Guarded>
          </>
        )
      }
    >
      <Loaded from={history}>
        {({ helmHistory }) => (
          <Section title="History">
            <HistoryTable release={release} revisions={helmHistory} onRollBack={rollBack} />
          </Section>
        )}
      </Loaded>
      {latest?.status === 'interrupted' && (
        <Notice tone="warn">Helm was stopped midway. Roll back to recover or, after a first install, uninstall.</Notice>
      )}
      <UnfinishedJobs jobs={jobs} />
      {revisions && <Values release={release} revisions={revisions} />}
      {dialog}
    </Page>
  );
}
