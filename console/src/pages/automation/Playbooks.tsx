import { Play, Workflow } from 'lucide-react';
import { Link } from 'wouter';
import { useDecisions } from '../../api/decisions';
import { count, shortName } from '../../lib/text';
import { Badge } from '../../ui/Badge';
import { Button, Guarded } from '../../ui/Button';
import { useDialog } from '../../ui/Dialog';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { useSteadyRows } from '../../ui/useSteadyRows';
import { specOf, useObjects, type PolicyObject } from '../policy/data';
import { objectHref, referenceOf } from '../policy/kinds';
import { MadeByLine } from '../policy/made';
import { RunDialog, runQuestion } from './RunDialog';

/** With a target, the decision depends on which, so the dialog asks for it. */
function RunButton({ playbook, onClick }: { playbook: PolicyObject; onClick: () => void }) {
  const may = useDecisions({ run: runQuestion(playbook) });
  const props = { icon: Play, 'aria-label': `Run ${shortName(referenceOf(playbook))}`, onClick, children: 'Run' };
  return specOf(playbook).target ? <Button {...props} /> : <Guarded decision={may.run} {...props} />;
}

function PlaybookTable({ playbooks, onRun }: { playbooks: PolicyObject[]; onRun: (playbook: PolicyObject) => void }) {
  const { rows, isGone } = useSteadyRows(playbooks, referenceOf);
  const columns: Column<PolicyObject>[] = [
    {
      name: 'Name',
      width: '22%',
      text: referenceOf,
      cell: (row) => (
        <>
          <Link href={objectHref(row.kind, referenceOf(row))}>{shortName(referenceOf(row))}</Link>
          <MadeByLine madeBy={row.madeBy} />
        </>
      ),
    },
    { name: 'Description', text: (row) => specOf(row).description },
    { name: 'Steps', width: '6rem', text: (row) => count(specOf(row).steps?.length ?? 0, 'step') },
    { name: 'Approval', width: '7rem', cell: (row) => specOf(row).approval && <Badge tone="warn">Needed</Badge> },
    {
      name: 'Run',
      width: '7rem',
      isActions: true,
      cell: (row) => <RunButton playbook={row} onClick={() => onRun(row)} />,
    },
  ];
  return (
    <Table
      label="Playbooks"
      rows={rows}
      isGone={isGone}
      columns={columns}
      rowKey={referenceOf}
      empty={<Empty icon={Workflow} title="No playbooks yet" />}
    />
  );
}

export function Playbooks() {
  const [dialog, open] = useDialog();
  const run = (playbook: PolicyObject) => open((close) => <RunDialog playbook={playbook} onClose={close} />);
  return (
    <>
      <Loaded from={useObjects('Playbook')}>
        {({ objects }) => <PlaybookTable playbooks={objects} onRun={run} />}
      </Loaded>
      {dialog}
    </>
  );
}
