import { ArrowUpCircle, Eye, Trash2 } from 'lucide-react';
import { useEffect } from 'react';
import { useLocation } from 'wouter';
import { useGraph, useOnDemand } from '../../api/cache';
import { inCluster, useDecisions } from '../../api/decisions';
import { useStream } from '../../api/live';
import { graphql } from '../../gql';
import type { ReleaseRowFragment } from '../../gql/graphql';
import { withQuery } from '../../lib/text';
import { Button, Guarded } from '../../ui/Button';
import { YamlFile } from '../../ui/Code';
import { FormDialog, useDialog } from '../../ui/Dialog';
import { Page, Section } from '../../ui/Page';
import { ErrorNotice, Loaded, Notice, usable } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { ChartDialog } from './ChartDialog';
import { JobDialog } from './Job';
import { REVISION_COLUMNS, StatusBadge, useMayChange, type Release } from './release';

const History = graphql(`
  query HelmHistory($cluster: String!, $namespace: String!, $name: String!) {
    helmHistory(cluster: $cluster, namespace: $namespace, name: $name) {
      ...ReleaseRow
    }
  }
`);

const Status = graphql(`
  subscription HelmStatus($cluster: String!, $namespace: String!, $name: String!) {
    helmReleaseStatus(cluster: $cluster, namespace: $namespace, name: $name) {
      revision
      status
    }
  }
`);

const ReadValues = graphql(`
  query HelmValues($cluster: String!, $namespace: String!, $name: String!) {
    helmValues(cluster: $cluster, namespace: $namespace, name: $name)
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

function RollbackDialog({ release, revision, onClose }: { release: Release; revision: number; onClose: () => void }) {
  const start = useOnDemand(RollBack);
  const title = `Roll ${release.name} back to revision ${revision}`;
  if (start.data)
    return <JobDialog id={start.data.helmRollback.id} title={title} onClose={onClose} onBack={() => start.reset()} />;
  return (
    <FormDialog
      title={title}
      verb="Roll back"
      progress={start}
      onSubmit={() => start.mutate({ release, revision })}
      onClose={onClose}
    >
      <p>That revision’s chart and values are applied again, as a new revision.</p>
    </FormDialog>
  );
}

function UninstallDialog({ release, onClose, onGone }: { release: Release; onClose: () => void; onGone: () => void }) {
  const start = useOnDemand(Uninstall);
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
      confirm={release.name}
      progress={start}
      onSubmit={() => start.mutate({ release })}
      onClose={onClose}
    >
      <p>
        Its objects and its history are removed from {release.namespace} in {release.cluster}. This cannot be undone.
      </p>
    </FormDialog>
  );
}

function Values({ release }: { release: Release }) {
  const read = useOnDemand(ReadValues);
  const may = useDecisions({ read: inCluster('helm/releases/readValues', release) });
  const text = may.read?.allowed ? read.data?.helmValues : undefined;
  const toggle =
    text === undefined ? (
      <Guarded decision={may.read} icon={Eye} busy={read.isPending} onClick={() => read.mutate(release)}>
        Show values
      </Guarded>
    ) : (
      <Button onClick={() => read.reset()}>Hide values</Button>
    );
  return (
    <Section title="Values" lead="They can hold secrets, so each look is recorded in the audit log." actions={toggle}>
      <ErrorNotice error={read.error} />
      {text !== undefined && <YamlFile name="values.yaml" text={text} />}
    </Section>
  );
}

/** The history, read again whenever the release changes, by whichever Helm. */
function useHistory(release: Release) {
  const history = useGraph(History, release);
  const changes = useStream(Status, release, 0, (seen, items) => seen + items.length).state;
  const { refetch } = history;
  useEffect(() => {
    if (changes > 1) void refetch();
  }, [changes, refetch]);
  return history;
}

export function ReleasePage({ release }: { release: Release }) {
  const [, navigate] = useLocation();
  const [dialog, open] = useDialog();
  const history = useHistory(release);
  const may = {
    upgrade: useMayChange('upgrade', release),
    rollback: useMayChange('rollback', release),
    uninstall: useMayChange('uninstall', release),
  };
  const latest = usable(history)?.helmHistory[0];
  const listHref = withQuery('/helm', { cluster: release.cluster, namespace: release.namespace });
  const rollback: Column<ReleaseRowFragment> = {
    name: 'Roll back',
    width: '9rem',
    isActions: true,
    cell: ({ revision }) =>
      revision !== latest?.revision && (
        <Guarded
          decision={may.rollback}
          aria-label={`Roll back to revision ${revision}`}
          onClick={() => open((close) => <RollbackDialog release={release} revision={revision} onClose={close} />)}
        >
          Roll back
        </Guarded>
      ),
  };
  return (
    <Page
      title={release.name}
      lead={`Helm release in ${release.cluster} / ${release.namespace}`}
      back={{ href: listHref, label: 'Releases' }}
      badge={latest && <StatusBadge status={latest.status} />}
      actions={
        latest && (
          <>
            <Guarded
              decision={may.upgrade}
              icon={ArrowUpCircle}
              onClick={() =>
                open((close) => (
                  <ChartDialog verb="upgrade" release={release} chartName={latest.chart} onClose={close} />
                ))
              }
            >
              Upgrade
            </Guarded>
            <Guarded
              decision={may.uninstall}
              icon={Trash2}
              onClick={() =>
                open((close) => <UninstallDialog release={release} onClose={close} onGone={() => navigate(listHref)} />)
              }
            >
              Uninstall
            </Guarded>
          </>
        )
      }
    >
      {latest?.status === 'interrupted' && (
        <Notice tone="warn">Helm was stopped midway. Roll back to recover or, after a first install, uninstall.</Notice>
      )}
      <Loaded from={history}>
        {({ helmHistory }) => (
          <>
            <Section title="History">
              <Table
                label="History"
                rows={helmHistory}
                columns={[...REVISION_COLUMNS, rollback]}
                rowKey={(row) => row.revision}
                empty={null}
              />
            </Section>
            <Values key={latest?.revision} release={release} />
          </>
        )}
      </Loaded>
      {dialog}
    </Page>
  );
}
