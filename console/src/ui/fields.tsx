// Form controls, each with its label and hint tied to it.

import { useId, type ComponentProps, type ReactNode } from 'react';

interface Labelled {
  label: string;
  hint?: ReactNode;
}

type Textual<Tag extends 'input' | 'select' | 'textarea'> = Labelled &
  Omit<ComponentProps<Tag>, 'onChange'> & { value: string; onChange: (value: string) => void };

function Field({ label, hint, children }: Labelled & { children: (ids: { id: string }) => ReactNode }) {
  const id = useId();
  const ids = { id, 'aria-describedby': hint ? `${id}-hint` : undefined };
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children(ids)}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

const MOST_SUGGESTIONS = 300;

export function Input({ label, hint, onChange, suggestions, ...rest }: Textual<'input'> & { suggestions?: string[] }) {
  const typed = rest.value.toLowerCase();
  const offered = suggestions?.filter((text) => text.toLowerCase().includes(typed)).slice(0, MOST_SUGGESTIONS);
  return (
    <Field label={label} hint={hint}>
      {(ids) => (
        <>
          <input
            {...ids}
            list={offered && `${ids.id}-list`}
            autoComplete="off"
            autoCapitalize="none"
            spellCheck={false}
            onChange={(event) => onChange(event.target.value)}
            {...rest}
          />
          {offered && (
            <datalist id={`${ids.id}-list`}>
              {offered.map((text) => (
                <option key={text} value={text} />
              ))}
            </datalist>
          )}
        </>
      )}
    </Field>
  );
}

export function TextArea({ label, hint, onChange, ...rest }: Textual<'textarea'>) {
  return (
    <Field label={label} hint={hint}>
      {(ids) => <textarea {...ids} rows={3} onChange={(event) => onChange(event.target.value)} {...rest} />}
    </Field>
  );
}

/** An option is its own label, or a value with a label. */
export type Option = string | readonly [value: string, label: string];

export function Select({
  label,
  hint,
  onChange,
  options,
  ...rest
}: Textual<'select'> & { options: readonly Option[] }) {
  const pairs = options.map((option) => (typeof option === 'string' ? [option, option] : option));
  // A link may name something that is not offered, and the control must not claim another choice.
  if (!pairs.some(([value]) => value === rest.value)) pairs.push([rest.value, rest.value]);
  return (
    <Field label={label} hint={hint}>
      {(ids) => (
        <select {...ids} onChange={(event) => onChange(event.target.value)} {...rest}>
          {pairs.map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function FileInput({
  label,
  hint,
  onChange,
  ...rest
}: Labelled & { accept?: string; required?: boolean; onChange: (file: File | undefined) => void }) {
  return (
    <Field label={label} hint={hint}>
      {(ids) => <input {...ids} type="file" onChange={(event) => onChange(event.target.files?.[0])} {...rest} />}
    </Field>
  );
}

export function Checkbox({
  label,
  hint,
  checked,
  onChange,
}: Labelled & { checked: boolean; onChange: (checked: boolean) => void }) {
  const hintId = useId();
  const box = (
    <label className="checkbox">
      <input
        type="checkbox"
        aria-describedby={hint ? hintId : undefined}
        checked={checked}
        onChange={(event) => onChange(event.target.checked)}
      />
      {label}
    </label>
  );
  if (!hint) return box;
  return (
    <div>
      {box}
      <small id={hintId}>{hint}</small>
    </div>
  );
}
