import { useChange, useGraph } from '../../api/cache';
import { useMe } from '../../api/session';
import { graphql } from '../../gql';
import type { PolicyHistoryQuery } from '../../gql/graphql';
import { Button } from '../../ui/Button';
import { FormDialog, useDialog } from '../../ui/Dialog';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { When } from '../../ui/Time';
import { announce } from './Enforcement';
import { Review } from './Review';

const Revisions = graphql(`
  query PolicyHistory {
    policyHistory(first: 1000) {
      revision
      time
      author
      summary
    }
  }
`);

const Rehearse = graphql(`
  mutation RehearseRollback($revision: Int!) {
    rollbackPolicy(revision: $revision, dryRun: true) {
      ...Rehearsed
    }
  }
`);

const RollBack = graphql(`
  mutation RollBackPolicy($revision: Int!) {
    rollbackPolicy(revision: $revision) {
      revision
      notInForce {
        object
        reason
      }
    }
  }
`);

function RestoreDialog({ revision, onClose }: { revision: number; onClose: () => void }) {
  const rehearsal = useGraph(Rehearse, { revision }, { gcTime: 0 });
  const restore = useChange(RollBack, ({ rollbackPolicy }) => {
    announce(`Restored revision ${revision}`, rollbackPolicy);
    onClose();
  });
  return (
    <FormDialog
      wide
      danger
      title={`Restore revision ${revision}`}
      verb="Restore"
      disabled={!rehearsal.isSuccess}
      progress={restore}
      onSubmit={() => restore.mutate({ revision })}
      onClose={onClose}
    >
      <p className="muted">The written policy becomes what it was then. Locks, grants and tokens stay as they are.</p>
      <Review rehearsed={rehearsal.data?.rollbackPolicy} error={rehearsal.error} retry={rehearsal.refetch} />
    </FormDialog>
  );
}

export function History() {
  const [dialog, open] = useDialog();
  const isAdmin = useMe()?.isAdmin;
  const history = useGraph(Revisions, {});
  const latest = history.data?.policyHistory[0]?.revision;
  const columns: Column<PolicyHistoryQuery['policyHistory'][number]>[] = [
    { name: 'Revision', width: '6.5rem', text: (row) => row.revision },
    { name: 'When', width: '7rem', text: (row) => row.time, cell: (row) => <When at={row.time} /> },
    { name: 'Author', width: '20%', text: (row) => row.author },
    { name: 'Change', text: (row) => row.summary },
    {
      name: 'Restore',
      width: '7rem',
      isActions: true,
      cell: ({ revision }) =>
        isAdmin &&
        revision !== latest && (
          <Button
            aria-label={`Restore revision ${revision}`}
            onClick={() => open((close) => <RestoreDialog revision={revision} onClose={close} />)}
          >
            Restore
          </Button>
        ),
    },
  ];
  return (
    <>
      <Loaded from={history}>
        {({ policyHistory }) => (
          <Table
            label="Revisions"
            rows={policyHistory}
            columns={columns}
            rowKey={(row) => row.revision}
            empty={<Empty title="No changes yet" />}
          />
        )}
      </Loaded>
      {dialog}
    </>
  );
}
