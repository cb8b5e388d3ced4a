import { useState } from 'react';

/** The texts of a form. `bind` gives the properties that tie a field to one of them. */
export function useDraft<Field extends string>(initial: Record<Field, string>) {
  const [draft, setDraft] = useState(initial);
  const bind = (field: Field) => ({
    value: draft[field],
    onChange: (value: string) => setDraft((old) => ({ ...old, [field]: value })),
  });
  // Most of these are pasted, and a space at the end of one would fail every sign-in.
  const trimmed = Object.entries<string>(draft).map(([field, value]) => [field, value.trim()]);
  return { values: Object.fromEntries(trimmed) as Record<Field, string>, bind };
}
