// Audit records as files.

import { showControls } from '../../lib/text';
import type { AuditRecord } from './record';

/** One record to a line, with every text exactly as it was recorded. */
export const toJsonLines = (records: AuditRecord[]) => records.map((record) => `${JSON.stringify(record)}\n`);

/** In the order of `keelward audit list -o csv`. */
const CSV_COLUMNS: (keyof AuditRecord)[] = [
  'id',
  'time',
  'principal',
  'actingFor',
  'outcome',
  'action',
  'cluster',
  'namespace',
  'name',
  'resource',
  'container',
  'image',
  'command',
  'exitStatus',
  'durationSeconds',
  'binding',
  'accessRequest',
  'reason',
  'operation',
  'policyVersion',
  'requestId',
  'credential',
  'client',
  'count',
  'recording',
  'recordingDigest',
  'credentialDescription',
];

/** What a formula can begin with. In some languages, the full-width forms count too. */
const FORMULA = /^\s*[=+\-@＝＋－＠]/;

/** Names, reasons and commands come from users, and a spreadsheet runs a cell that looks like a formula. */
function textCell(text: string) {
  const visible = showControls(text).replaceAll('\n', '\\n').replaceAll('\t', '\\t');
  const mark = FORMULA.test(text) ? "'" : '';
  return `"${mark}${visible.replaceAll('"', '""')}"`;
}

function cell(value: AuditRecord[keyof AuditRecord]) {
  if (typeof value === 'number') return String(value);
  if (Array.isArray(value)) return textCell(value.length > 0 ? JSON.stringify(value) : '');
  return textCell(value ?? '');
}

/** A line of headings and one for each record, safe to open in a spreadsheet. */
export function toCsvLines(records: AuditRecord[]) {
  const rows = records.map((record) => CSV_COLUMNS.map((column) => record[column]));
  return [CSV_COLUMNS, ...rows].map((row) => `${row.map(cell).join(',')}\n`);
}
