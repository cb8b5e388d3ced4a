// Which objects a YAML text writes, by the keys that the server knows them by, such as `RoleBinding default/web`.

import { parseAllDocuments } from 'yaml';
import { ACCESS_KINDS, AUTOMATION_KINDS, keyOf } from './kinds';

interface Written {
  kind?: unknown;
  metadata?: { name?: unknown; namespace?: unknown } | null;
}

function keyOfWritten(written: Written | null): string | null {
  const kind = [...ACCESS_KINDS, ...AUTOMATION_KINDS].find((known) => known.kind === written?.kind);
  const name = written?.metadata?.name;
  const namespace = written?.metadata?.namespace ?? 'default';
  if (!kind || typeof name !== 'string' || typeof namespace !== 'string') return null;
  return keyOf({ kind: kind.kind, namespace: kind.isGlobal ? null : namespace, name });
}

/** A document is one object, a bare list, or a `kind: List`. */
function objectsIn(document: unknown): (Written | null)[] {
  if (document === null) return [];
  const list = (document as { items?: unknown }).items ?? document;
  return (Array.isArray(list) ? list : [document]) as (Written | null)[];
}

/** Null if any object in the text cannot be named. The server's dry run then says what is wrong. */
export function keysIn(text: string): string[] | null {
  const keys: string[] = [];
  for (const document of parseAllDocuments(text, { merge: true })) {
    if (document.errors.length > 0) return null;
    let content: unknown;
    try {
      content = document.toJS();
    } catch {
      // An alias without its anchor.
      return null;
    }
    for (const written of objectsIn(content)) {
      const key = keyOfWritten(written);
      if (key === null) return null;
      keys.push(key);
    }
  }
  return keys;
}
