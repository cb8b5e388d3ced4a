import { useGraph } from '../../api/cache';
import { graphql } from '../../gql';
import type { PolicyHistoryQuery } from '../../gql/graphql';
import { Badge } from '../../ui/Badge';
import { Button } from '../../ui/Button';
import { useDialog } from '../../ui/Dialog';
import { Empty, Loaded, Notice } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { When } from '../../ui/Time';
import { RevertDialog, RevisionDialog } from './revisions';

const Revisions = graphql(`
  query PolicyHistory($first: Int!) {
    policyHistory(first: $first) {
      revision
      time
      author
      summary
    }
  }
`);

const MOST_REVISIONS = 1000;

export function History() {
  const [dialog, open] = useDialog();
  const history = useGraph(Revisions, { first: MOST_REVISIONS });
  const latest = history.data?.policyHistory[0]?.revision;
  const columns: Column<PolicyHistoryQuery['policyHistory'][number]>[] = [
    { name: 'Revision', width: '6.5rem', text: (row) => row.revision },
    { name: 'When', width: '7rem', text: (row) => row.time, cell: (row) => <When at={row.time} /> },
    { name: 'Author', width: '20%', text: (row) => row.author },
    { name: 'Change', text: (row) => row.summary },
    {
      name: 'Actions',
      width: '12.5rem',
      isActions: true,
      // Whether someone may restore depends on each object that it would change, so the dry run says that.
      cell: ({ revision }) => (
        <>
          <Button
            aria-label={`Changes of revision ${revision}`}
            onClick={() => open((close) => <RevisionDialog revision={revision} onClose={close} />)}
          >
            Changes
          </Button>{' '}
          {revision === latest ? (
            <Badge>Current</Badge>
          ) : (
            <Button
              aria-label={`Restore revision ${revision}`}
              onClick={() => open((close) => <RevertDialog verb="Restore" revision={revision} onClose={close} />)}
            >
              Restore
            </Button>
          )}
        </>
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
      {history.data?.policyHistory.length === MOST_REVISIONS && (
        <Notice tone="info">Only the latest {MOST_REVISIONS.toLocaleString('en')} revisions are listed.</Notice>
      )}
      {dialog}
    </>
  );
}
