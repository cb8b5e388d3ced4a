import { useInfiniteQuery } from '@tanstack/react-query';
import { Download, RotateCw, ShieldCheck } from 'lucide-react';
import { useMemo } from 'react';
import { Link } from 'wouter';
import { useOnDemand } from '../../api/cache';
import { graphql } from '../../gql';
import type { AuditFilter } from '../../gql/graphql';
import { useSettled } from '../../lib/hooks';
import { count, shortName } from '../../lib/text';
import { Button } from '../../ui/Button';
import { useDialog } from '../../ui/Dialog';
import { Checkbox, Input, Select } from '../../ui/fields';
import { Empty, ErrorNotice, Loaded, Notice } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { FullTime } from '../../ui/Time';
import { ClusterFilter } from './ClusterFilter';
import { ExportDialog } from './ExportDialog';
import { periodOf, useFilters } from './filters';
import { Outcome, placeOf, RecordDialog, type AuditRecord } from './record';
import { recordingHref } from './recordings/links';
import { readRecords } from './records';
import { TimeInput, UnreadableTime } from './TimeInput';
import { Timeline } from './Timeline';

const VerifyChain = graphql(`
  query VerifyAudit {
    verifyAudit {
      records
      head
      faults
    }
  }
`);

const PAGE = 1_000;

function useRecords(filter: AuditFilter, enabled: boolean) {
  const query = useInfiniteQuery({
    queryKey: ['audit', filter],
    initialPageParam: null as number | null,
    queryFn: ({ pageParam, signal }) => readRecords(filter, pageParam, PAGE, signal),
    getNextPageParam: (page) => (page.length === PAGE ? page.at(-1)?.id : null),
    staleTime: 0,
    enabled,
  });
  const pages = query.data?.pages;
  return { ...query, data: useMemo(() => pages?.flat(), [pages]) };
}

function Chain({ records, head, faults }: { records: number; head: string; faults: string[] }) {
  if (faults.length > 0)
    return (
      <Notice tone="bad">
        <strong>The chain is broken.</strong>
        <p>{faults.join('\n')}</p>
      </Notice>
    );
  return (
    <Notice tone="good">
      The chain of {count(records, 'record')} is whole. Its head is <code>{head}</code>
    </Notice>
  );
}

export function Log() {
  const { values, update, bind } = useFilters();
  const [dialog, open] = useDialog();
  const { principal, action, cluster, namespace, name, accessRequest, outcome, routine } = values;
  const { since, until, unreadable } = periodOf(values);
  const wanted = {
    principal,
    action: action && `*${action}*`,
    cluster,
    namespace,
    name,
    accessRequest,
    outcome,
    since,
    until,
    routine: Boolean(routine),
  };
  const records = useRecords(JSON.parse(useSettled(JSON.stringify(wanted), 300)) as AuditFilter, !unreadable);
  const verify = useOnDemand(VerifyChain);

  const columns: Column<AuditRecord>[] = [
    {
      name: 'Time',
      width: '14rem',
      text: (row) => row.time,
      cell: (row) => (
        <button
          type="button"
          className="link"
          onClick={() => open((close) => <RecordDialog record={row} onClose={close} />)}
        >
          <FullTime at={row.time} />
        </button>
      ),
    },
    {
      name: 'Outcome',
      width: '6.5rem',
      text: (row) => row.outcome,
      cell: (row) => (
        <>
          <Outcome outcome={row.outcome} />
          {row.count > 1 && <small>{count(row.count, 'time')}</small>}
        </>
      ),
    },
    {
      name: 'Principal',
      text: (row) => `${row.principal} ${row.actingFor}`,
      cell: (row) => (
        <>
          {row.principal}
          {row.actingFor && <small>for {row.actingFor}</small>}
        </>
      ),
    },
    {
      name: 'Action',
      width: '20%',
      text: (row) => row.action || row.operation,
      cell: (row) => (
        <>
          <code>{row.action || row.operation}</code>
          {row.recording && (
            <small>
              <Link href={recordingHref(row.recording)}>Recording</Link>
            </small>
          )}
        </>
      ),
    },
    { name: 'Where', text: placeOf },
    { name: 'Decided by', width: '19%', text: (row) => shortName(row.binding) },
  ];

  return (
    <div className="stack">
      <div className="fields audit-filters">
        <Input label="Principal" placeholder="Anyone" {...bind('principal')} />
        <Input label="Action contains" {...bind('action')} />
        <ClusterFilter seen={records.data?.map((row) => row.cluster)} {...bind('cluster')} />
        <Input label="Namespace" {...bind('namespace')} />
        <Input label="Object name" {...bind('name')} />
        <Input label="Access request" placeholder="Its ID" {...bind('accessRequest')} />
        <Select
          label="Outcome"
          options={[
            ['', 'Any'],
            ['allowed', 'Allowed'],
            ['refused', 'Refused'],
            ['closed', 'Closed by itself'],
            ['ended', 'Ended by Keelward'],
          ]}
          {...bind('outcome')}
        />
        <TimeInput label="From" edge="start" {...bind('since')} />
        <TimeInput label="To" edge="end" {...bind('until')} />
      </div>
      <div className="section-header wrap">
        <Checkbox
          label="Include routine reads, such as the console’s own"
          checked={Boolean(routine)}
          onChange={(checked) => update({ routine: checked ? 'true' : '' })}
        />
        <div className="row">
          {(values.since ?? values.until) && <Button onClick={() => update({ since: '', until: '' })}>All time</Button>}
          <Button
            icon={RotateCw}
            disabled={Boolean(unreadable)}
            busy={records.isRefetching}
            onClick={() => void records.refetch()}
          >
            Refresh
          </Button>
          <Button
            icon={Download}
            disabled={Boolean(unreadable)}
            onClick={() => open((close) => <ExportDialog filter={wanted} onClose={close} />)}
          >
            Export
          </Button>
          <Button icon={ShieldCheck} busy={verify.isPending} onClick={() => verify.mutate({})}>
            Verify chain
          </Button>
        </div>
      </div>
      <ErrorNotice error={verify.error} />
      {verify.data && <Chain {...verify.data.verifyAudit} />}
      {unreadable ? (
        <UnreadableTime text={unreadable} />
      ) : (
        <Loaded from={records}>
          {(rows) => (
            <>
              {rows.length > 0 && (
                <Timeline
                  records={rows}
                  onZoom={(from, to) =>
                    update({ since: new Date(from).toISOString(), until: new Date(to).toISOString() })
                  }
                />
              )}
              <Table
                label="Records"
                rows={rows}
                columns={columns}
                rowKey={(row) => row.id}
                empty={<Empty title="No record matches" />}
              />
              {records.hasNextPage && (
                <div className="row">
                  <Button busy={records.isFetchingNextPage} onClick={() => void records.fetchNextPage()}>
                    Load older records
                  </Button>
                  <span className="muted">These are the newest {count(rows.length, 'record')}.</span>
                </div>
              )}
            </>
          )}
        </Loaded>
      )}
      {dialog}
    </div>
  );
}
