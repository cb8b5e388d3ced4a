// Modal dialogs. The browser's own element traps the focus, closes on Escape and gives the focus back.

import { X } from 'lucide-react';
import { useEffect, useId, useLayoutEffect, useRef, useState, type ReactNode } from 'react';
import { Button } from './Button';
import { Input } from './fields';
import { ErrorNotice } from './states';
import { useTypedText } from './useTypedText';
import { confirmDiscard, guardUnsavedWork, useUnsavedWork } from './useUnsavedWork';

interface DialogProps {
  title: string;
  wide?: boolean;
  /** Closing it would discard something that was typed before it opened. */
  holdsWork?: boolean;
  onClose: () => void;
  children?: ReactNode;
}

/**
 * Open for as long as it is rendered, so that nothing typed into it lingers. Escape, its close button and leaving the
 * page ask before they discard what was typed. A click on the backdrop does nothing.
 */
export function Dialog({ title, wide, holdsWork = false, onClose, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>('input, select, textarea')?.focus();
    return () => dialog?.close();
  }, []);
  const { onInput, hasTypedText } = useTypedText();
  useEffect(() => guardUnsavedWork(hasTypedText), [hasTypedText]);
  useUnsavedWork(holdsWork);
  const hasWork = () => holdsWork || hasTypedText();
  const mayClose = () => !hasWork() || confirmDiscard();
  const closeIfAgreed = () => {
    if (mayClose()) onClose();
  };
  return (
    <dialog
      ref={element}
      className={wide ? 'wide' : undefined}
      aria-labelledby={id}
      onInput={onInput}
      onCancel={(event) => {
        if (event.target !== event.currentTarget || !event.cancelable || !hasWork()) return;
        event.preventDefault();
        closeIfAgreed();
      }}
      onClose={(event) => {
        if (event.target !== event.currentTarget || event.currentTarget.open) return;
        // A browser does not let a page cancel a second Escape in a row, so the dialog is opened again.
        if (mayClose()) onClose();
        else event.currentTarget.showModal();
      }}
    >
      <div className="section-header">
        <h2 id={id}>{title}</h2>
        <Button tone="quiet" icon={X} aria-label="Close" onClick={closeIfAgreed} />
      </div>
      {children}
    </dialog>
  );
}

interface FormProps extends DialogProps {
  verb: string;
  danger?: boolean;
  disabled?: boolean;
  /** The name that must be typed before it goes ahead. */
  confirm?: string;
  progress: { isPending: boolean; error: Error | null };
  onSubmit: () => void;
}

export function FormDialog({ verb, danger, disabled, confirm, progress, onSubmit, children, ...dialog }: FormProps) {
  const [typed, setTyped] = useState('');
  return (
    <Dialog {...dialog}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          onSubmit();
        }}
      >
        {children}
        {confirm !== undefined && (
          <Input label={`Type ${confirm} to confirm`} value={typed} onChange={setTyped} data-disposable />
        )}
        <ErrorNotice error={progress.error} />
        <div className="row end">
          <Button onClick={dialog.onClose}>Cancel</Button>
          <Button
            type="submit"
            tone={danger || confirm !== undefined ? 'danger' : 'primary'}
            busy={progress.isPending}
            disabled={disabled || (confirm !== undefined && typed !== confirm)}
          >
            {verb}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}

/** Holds a page's open dialog: render `dialog`, and call `open` with what to show. */
export function useDialog() {
  const [dialog, setDialog] = useState<ReactNode>(null);
  const open = (render: (close: () => void) => ReactNode) => setDialog(render(() => setDialog(null)));
  return [dialog, open] as const;
}
