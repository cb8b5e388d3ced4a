// The YAML text is the one copy of a draft. Forms read and write fields in it, and leave the rest as it was.

import { isMap, parseDocument, stringify } from 'yaml';
import type { Kind } from './kinds';

export type FieldPath = string[];

export function firstDraft({ kind, draft, isGlobal }: Kind, deny: boolean): string {
  const metadata = isGlobal ? { name: '' } : { name: '', namespace: 'default' };
  return stringify({ apiVersion: 'keelward.dev/v1', kind, metadata, spec: deny ? { deny, ...draft } : draft });
}

/** Null if the text is not one object, and so cannot be shown as a form. */
export function readDraft(text: string): ((path: FieldPath) => unknown) | null {
  const document = parseDocument(text);
  if (document.errors.length > 0 || !isMap(document.contents)) return null;
  try {
    const root: unknown = document.toJS();
    return (path) => path.reduce((at, key) => (at as Record<string, unknown> | null | undefined)?.[key], root);
  } catch {
    // An alias without its anchor.
    return null;
  }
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
