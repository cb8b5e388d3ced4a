// A dialog that a card or row owns would vanish with it, and take what was typed. These belong to the page.

import { createContext, use, type ReactNode } from 'react';
import { useDialog } from './Dialog';

const OpenDialog = createContext<ReturnType<typeof useDialog>[1] | null>(null);

/** Shows the dialogs that anything inside it opens with `useOpenDialog`. */
export function DialogHost({ children }: { children: ReactNode }) {
  const [dialog, open] = useDialog();
  return (
    <OpenDialog value={open}>
      {children}
      {dialog}
    </OpenDialog>
  );
}

/** Like the `open` of `useDialog`, but the dialog outlives the caller. */
export function useOpenDialog() {
  const open = use(OpenDialog);
  if (!open) throw new Error('useOpenDialog needs a DialogHost around it');
  return open;
}
