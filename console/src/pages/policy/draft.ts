// The YAML text is the one copy of a draft. Forms read and write fields in it, and leave the rest as it was.

import { isMap, parseDocument, stringify, visit, type Document } from 'yaml';
import type { Kind } from './kinds';

export type FieldPath = string[];

export type ReadField = (path: FieldPath) => unknown;

/** The text that a new object starts with, and what is known of it beforehand. */
export function firstDraft({ kind, draft, isGlobal }: Kind, given: { name?: string; deny: boolean; scope?: string }) {
  const { name = '', deny, scope } = given;
  const metadata = isGlobal ? { name } : { name, namespace: 'default' };
  const spec = { ...(deny && { deny }), ...draft, ...(scope && { scope }) };
  return stringify({ apiVersion: 'keelward.dev/v1', kind, metadata, spec });
}

function hasAlias(document: Document) {
  let found = false;
  visit(document, {
    Alias() {
      found = true;
    },
  });
  return found;
}

/** Null if the text cannot be shown as a form: it is not one object, or an alias ties one field to another. */
export function readDraft(text: string): ReadField | null {
  const document = parseDocument(text);
  if (document.errors.length > 0 || !isMap(document.contents) || hasAlias(document)) return null;
  const root: unknown = document.toJS();
  return (path) => path.reduce((at, key) => (at as Record<string, unknown> | null | undefined)?.[key], root);
}

/** An empty value removes the field and any parent left empty, since the language has no empty selector. */
export function writeDraft(text: string, path: FieldPath, value: string | boolean | unknown[]): string {
  const document = parseDocument(text);
  const parents = path.slice(1).map((_, index) => path.slice(0, index + 1));
  for (const parent of parents) {
    if (!isMap(document.getIn(parent))) document.setIn(parent, document.createNode({}));
  }
  if (value === '' || value === false || (Array.isArray(value) && value.length === 0)) {
    document.deleteIn(path);
    for (const parent of parents.slice(1).reverse()) {
      const node = document.getIn(parent);
      if (isMap(node) && node.items.length === 0) document.deleteIn(parent);
    }
  } else {
    document.setIn(path, document.createNode(value));
  }
  return document.toString();
}
