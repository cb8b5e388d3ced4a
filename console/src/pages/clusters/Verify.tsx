import { useOnDemand } from '../../api/cache';
import type { Decision } from '../../api/decisions';
import { graphql } from '../../gql';
import type { VerifyClusterQuery } from '../../gql/graphql';
import { count } from '../../lib/text';
import { Chips } from '../../ui/Badge';
import { Guarded } from '../../ui/Button';
import { Section } from '../../ui/Page';
import { ErrorNotice, Notice } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';

const Verification = graphql(`
  query VerifyCluster($name: String!) {
    verifyCluster(name: $name) {
      asked
      gatewayOnly
      beyondPolicy {
        binding
        principal
        examples
      }
    }
  }
`);

const COLUMNS: Column<VerifyClusterQuery['verifyCluster']['beyondPolicy'][number]>[] = [
  { name: 'Principal', text: (row) => row.principal },
  { name: 'Given by', text: (row) => row.binding },
  {
    name: 'For example',
    width: '45%',
    text: (row) => row.examples.join(' '),
    cell: (row) => <Chips items={row.examples} most={5} />,
  },
];

export function Verify({ name, decision }: { name: string; decision: Decision | undefined }) {
  const verify = useOnDemand(Verification);
  const result = verify.data?.verifyCluster;
  const findings = result?.beyondPolicy ?? [];
  return (
    <Section
      title="Verification"
      lead="Asks the cluster’s own authorizer what it allows, and compares that with the policy."
      actions={
        <Guarded decision={decision} busy={verify.isPending} onClick={() => verify.mutate({ name })}>
          Verify now
        </Guarded>
      }
    >
      <ErrorNotice error={verify.error} />
      {result && (
        <Notice tone={findings.length > 0 ? 'bad' : 'good'}>
          <strong>
            {findings.length > 0
              ? 'The cluster allows more than the policy.'
              : 'The cluster allows nothing beyond the policy.'}
          </strong>{' '}
          Of {count(result.asked, 'question')}, {result.gatewayOnly.toLocaleString('en')} are allowed through the
          gateway alone.
        </Notice>
      )}
      <Table
        label="Findings"
        rows={findings}
        columns={COLUMNS}
        rowKey={(row) => `${row.binding} ${row.principal}`}
        empty={null}
      />
    </Section>
  );
}
