import { LockOpen } from 'lucide-react';
import { useState } from 'react';
import { useChange, useGraph } from '../../api/cache';
import { useDecisions } from '../../api/decisions';
import { graphql } from '../../gql';
import type { LocksQuery } from '../../gql/graphql';
import { Guarded } from '../../ui/Button';
import { FormDialog } from '../../ui/Dialog';
import { Input, TextArea } from '../../ui/fields';
import { Empty, ErrorNotice, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { When } from '../../ui/Time';
import { announce } from '../policy/Enforcement';

const List = graphql(`
  query Locks {
    locks {
      principal
      by
      at
      reason
    }
  }
`);

const Lock = graphql(`
  mutation Lock($principal: String!, $reason: String!) {
    lock(principal: $principal, reason: $reason) {
      revision
      warnings
    }
  }
`);

const Unlock = graphql(`
  mutation Unlock($principal: String!) {
    unlock(principal: $principal) {
      revision
    }
  }
`);

export const useMayLock = () => useDecisions({ lock: { action: 'platform/lock/write' } }).lock;

export function LockDialog({ principal: given, onClose }: { principal: string; onClose: () => void }) {
  const [principal, setPrincipal] = useState(given);
  const [reason, setReason] = useState('');
  const lock = useChange(Lock, (result) => {
    announce(`Locked ${principal}`, result.lock);
    onClose();
  });
  return (
    <FormDialog
      danger
      title="Lock a principal"
      verb="Lock"
      progress={lock}
      onSubmit={() => lock.mutate({ principal, reason })}
      onClose={onClose}
    >
      <p>They are refused everything until unlocked. Their grants end, and so do their streams through the gateway.</p>
      <Input label="Principal" required value={principal} onChange={setPrincipal} />
      <TextArea label="Reason" value={reason} onChange={setReason} />
    </FormDialog>
  );
}

export function Locks() {
  const decision = useMayLock();
  const unlock = useChange(Unlock, (result) => announce('Unlocked', result.unlock));
  const columns: Column<LocksQuery['locks'][number]>[] = [
    { name: 'Principal', text: (row) => row.principal },
    { name: 'Reason', text: (row) => row.reason },
    { name: 'Locked by', text: (row) => row.by },
    { name: 'When', width: '7rem', text: (row) => row.at, cell: (row) => <When at={row.at} /> },
    {
      name: 'Unlock',
      width: '8rem',
      isActions: true,
      cell: ({ principal }) => (
        <Guarded
          decision={decision}
          aria-label={`Unlock ${principal}`}
          disabled={unlock.isPending}
          onClick={() => unlock.mutate({ principal })}
        >
          Unlock
        </Guarded>
      ),
    },
  ];
  return (
    <>
      <ErrorNotice error={unlock.error} />
      <Loaded from={useGraph(List, {})}>
        {({ locks }) => (
          <Table
            label="Locks"
            rows={locks}
            columns={columns}
            rowKey={(row) => row.principal}
            empty={<Empty icon={LockOpen} title="Nobody is locked" />}
          />
        )}
      </Loaded>
    </>
  );
}
