// Saving all the records that the filters select, however few of them the page has loaded.

import { useMutation } from '@tanstack/react-query';
import { useEffect, useRef, useState } from 'react';
import type { AuditFilter } from '../../gql/graphql';
import { download } from '../../lib/files';
import { count } from '../../lib/text';
import { Button } from '../../ui/Button';
import { Dialog, FormDialog } from '../../ui/Dialog';
import { Select } from '../../ui/fields';
import { Notice } from '../../ui/states';
import { FullTime } from '../../ui/Time';
import { toCsvLines, toJsonLines } from './formats';
import type { AuditRecord } from './record';
import { readRecords } from './records';

/** The most that the server returns at once. */
const PAGE = 5_000;
/** The file is put together in the browser's memory. */
const MOST_RECORDS = 50_000;

const FORMATS = [
  ['jsonl', 'JSON lines, for a program'],
  ['csv', 'CSV, for a spreadsheet'],
] as const;

/** The newest records that match, the oldest of them first, and whether no other matches. */
async function collect(filter: AuditFilter, signal: AbortSignal, onProgress: (read: number) => void) {
  const found: AuditRecord[] = [];
  // Only a record beyond the limit shows that the file lacks any.
  while (found.length <= MOST_RECORDS) {
    const page = await readRecords(filter, found.at(-1)?.id ?? null, PAGE, signal);
    found.push(...page);
    onProgress(found.length);
    if (page.length < PAGE) break;
  }
  return { records: found.slice(0, MOST_RECORDS).reverse(), isWhole: found.length <= MOST_RECORDS };
}

interface Saved {
  fileName: string;
  amount: number;
  /** The first record of a file that lacks older ones. */
  stopsAt?: AuditRecord;
}

function Result({ saved: { fileName, amount, stopsAt }, onClose }: { saved: Saved; onClose: () => void }) {
  return (
    <Dialog title="Export the audit log" onClose={onClose}>
      {stopsAt ? (
        <Notice tone="warn">
          <strong>This export is not whole.</strong> <code>{fileName}</code> has the newest {count(amount, 'record')},
          back to record {stopsAt.id} of <FullTime at={stopsAt.time} />. Older ones match too. Export a shorter period,
          or use <code>keelward audit list --since</code>, which has no limit.
        </Notice>
      ) : (
        <Notice tone="good">
          <code>{fileName}</code> has all that the filters select: {count(amount, 'record')}.
        </Notice>
      )}
      <div className="row end">
        <Button tone="primary" onClick={onClose}>
          Done
        </Button>
      </div>
    </Dialog>
  );
}

export function ExportDialog({ filter, onClose }: { filter: AuditFilter; onClose: () => void }) {
  const [format, setFormat] = useState('jsonl');
  const [read, setRead] = useState(0);
  const reading = useRef<AbortController>(null);
  useEffect(() => () => reading.current?.abort(), []);
  const save = useMutation({
    mutationFn: async (): Promise<Saved> => {
      reading.current = new AbortController();
      setRead(0);
      const stamp = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
      const { records, isWhole } = await collect(filter, reading.current.signal, setRead);
      // The file travels without this dialog, so its name has to say it too.
      const fileName = `audit-${stamp}${isWhole ? '' : '-partial'}.${format}`;
      download(fileName, new Blob(format === 'csv' ? toCsvLines(records) : toJsonLines(records)));
      return { fileName, amount: records.length, stopsAt: isWhole ? undefined : records[0] };
    },
  });
  if (save.data) return <Result saved={save.data} onClose={onClose} />;
  return (
    <FormDialog
      title="Export the audit log"
      verb="Save the file"
      progress={save}
      onSubmit={() => save.mutate()}
      onClose={onClose}
    >
      <p>
        The file has the records that the filters select, loaded or not, up to the newest{' '}
        {MOST_RECORDS.toLocaleString('en')}. The table’s own filter box does not count.{' '}
        {!filter.routine && 'Routine reads are left out.'}
      </p>
      <Select
        label="Format"
        hint={format === 'csv' && 'A cell that a spreadsheet would take for a formula begins with an apostrophe.'}
        options={FORMATS}
        disabled={save.isPending}
        value={format}
        onChange={setFormat}
      />
      {save.isPending && <p role="status">{count(read, 'record')} read so far…</p>}
    </FormDialog>
  );
}
