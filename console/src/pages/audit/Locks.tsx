import { LockOpen } from 'lucide-react';
import { useState } from 'react';
import { useChange, useGraph } from '../../api/cache';
import { useDecisions } from '../../api/decisions';
import { graphql } from '../../gql';
import type { LocksQuery } from '../../gql/graphql';
import { Guarded } from '../../ui/Button';
import { FormDialog, useDialog } from '../../ui/Dialog';
import { Checkbox, Input, TextArea } from '../../ui/fields';
import { Empty, Loaded, Notice } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { When } from '../../ui/Time';
import { useSteadyRows } from '../../ui/useSteadyRows';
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
  mutation Unlock($principal: String!, $endTokens: Boolean!) {
    unlock(principal: $principal, endTokens: $endTokens) {
      revision
    }
  }
`);

export const useMayLock = () => useDecisions({ lock: { action: 'platform/lock/write' } }).lock;

export function LockDialog({ principal: given, onClose }: { principal: string; onClose: () => void }) {
  const [typed, setTyped] = useState(given);
  const principal = typed.trim();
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
      <Input label="Principal" required value={typed} onChange={setTyped} />
      <TextArea label="Reason" value={reason} onChange={setReason} />
    </FormDialog>
  );
}

function UnlockDialog({ principal, onClose }: { principal: string; onClose: () => void }) {
  const [endTokens, setEndTokens] = useState(false);
  const unlock = useChange(Unlock, (result) => {
    announce(endTokens ? `Unlocked ${principal}, and ended their tokens` : `Unlocked ${principal}`, result.unlock);
    onClose();
  });
  return (
    <FormDialog
      title={`Unlock ${principal}`}
      verb="Unlock"
      progress={unlock}
      onSubmit={() => unlock.mutate({ principal, endTokens })}
      onClose={onClose}
    >
      <Notice tone="warn">
        Their tokens and sign-ins from before the lock will work again, unless you end them. That includes any that were
        stolen.
      </Notice>
      <Checkbox
        label="End their tokens and sign-ins"
        hint="They must then sign in again, or be given a new token."
        checked={endTokens}
        onChange={setEndTokens}
      />
    </FormDialog>
  );
}

type Row = LocksQuery['locks'][number];

function LockTable({ locks, onUnlock }: { locks: Row[]; onUnlock: (principal: string) => void }) {
  const decision = useMayLock();
  const { rows, isGone } = useSteadyRows(locks, (row) => row.principal);
  const columns: Column<Row>[] = [
    { name: 'Principal', text: (row) => row.principal },
    { name: 'Reason', text: (row) => row.reason },
    { name: 'Locked by', text: (row) => row.by },
    { name: 'When', width: '7rem', text: (row) => row.at, cell: (row) => <When at={row.at} /> },
    {
      name: 'Unlock',
      width: '8rem',
      isActions: true,
      cell: ({ principal }) => (
        <Guarded decision={decision} aria-label={`Unlock ${principal}`} onClick={() => onUnlock(principal)}>
          Unlock
        </Guarded>
      ),
    },
  ];
  return (
    <>
      <Table
        label="Locks"
        rows={rows}
        columns={columns}
        rowKey={(row) => row.principal}
        isGone={isGone}
        goneLabel="Unlocked"
        empty={null}
      />
      {locks.length === 0 && <Empty icon={LockOpen} title="Nobody is locked" />}
    </>
  );
}

export function Locks() {
  const [dialog, open] = useDialog();
  const askToUnlock = (principal: string) => open((close) => <UnlockDialog principal={principal} onClose={close} />);
  return (
    <>
      <Loaded from={useGraph(List, {})}>{({ locks }) => <LockTable locks={locks} onUnlock={askToUnlock} />}</Loaded>
      {dialog}
    </>
  );
}
