// CodeMirror for YAML. It draws only the lines in view, so it also shows a manifest of any size.

import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { yaml } from '@codemirror/lang-yaml';
import { HighlightStyle, syntaxHighlighting } from '@codemirror/language';
import { lintGutter, setDiagnostics, type Diagnostic } from '@codemirror/lint';
import { EditorState, Transaction, type Text } from '@codemirror/state';
import { EditorView, keymap, lineNumbers } from '@codemirror/view';
import { tags } from '@lezer/highlight';
import { useEffect, useEffectEvent, useRef } from 'react';
import type { Problem } from '../gql/graphql';

export interface EditorProps {
  label: string;
  value: string;
  /** Without it, the text is read-only. */
  onChange?: (value: string) => void;
  problems?: readonly Finding[];
}

type Finding = Pick<Problem, 'severity' | 'message' | 'hint'> & { position?: { line: number; column: number } | null };

const COLOURS = HighlightStyle.define([
  { tag: tags.propertyName, color: 'var(--accent)' },
  { tag: tags.string, color: 'var(--good)' },
  { tag: [tags.comment, tags.meta, tags.punctuation], color: 'var(--muted)' },
]);

function marks(text: Text, { severity, message, hint, position }: Finding): Diagnostic[] {
  if (!position || position.line < 1 || position.line > text.lines) return [];
  const line = text.line(position.line);
  const from = Math.min(line.from + Math.max(position.column - 1, 0), line.to);
  const to = from + (/^[^\s,\]}]*/.exec(text.sliceString(from, line.to))?.[0].length ?? 0);
  return [
    { from, to, severity: severity === 'error' ? 'error' : 'warning', message: hint ? `${message}\n${hint}` : message },
  ];
}

export default function Editor({ label, value, onChange, problems }: EditorProps) {
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const isEditable = onChange !== undefined;
  const report = useEffectEvent((text: string) => onChange?.(text));
  const current = useEffectEvent(() => value);

  useEffect(() => {
    // Tab is left alone, so that the keyboard can always leave the editor.
    const editing = [history(), lintGutter(), keymap.of([...defaultKeymap, ...historyKeymap])];
    const editor = new EditorView({
      parent: parent.current ?? undefined,
      doc: current(),
      extensions: [
        lineNumbers(),
        yaml(),
        syntaxHighlighting(COLOURS),
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ 'aria-label': label, tabindex: '0' }),
        EditorView.updateListener.of((update) => {
          if (update.docChanged) report(update.state.doc.toString());
          // CodeMirror handles a paste or a deletion itself, so a dialog around it would not hear of one.
          if (update.docChanged && update.transactions.some((one) => one.annotation(Transaction.userEvent))) {
            update.view.dom.dispatchEvent(new Event('input', { bubbles: true }));
          }
        }),
        isEditable ? editing : EditorState.readOnly.of(true),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, [label, isEditable]);

  useEffect(() => {
    const editor = view.current;
    if (editor && editor.state.doc.toString() !== value) {
      const changes = { from: 0, to: editor.state.doc.length, insert: value };
      editor.dispatch({ changes, effects: editor.scrollSnapshot() });
    }
  }, [value]);

  useEffect(() => {
    const editor = view.current;
    editor?.dispatch(setDiagnostics(editor.state, problems?.flatMap((one) => marks(editor.state.doc, one)) ?? []));
  }, [problems]);

  return <div ref={parent} className={isEditable ? 'editor editable' : 'editor'} />;
}
