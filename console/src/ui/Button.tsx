import { Lock, type LucideIcon } from 'lucide-react';
import type { ComponentProps, MouseEvent } from 'react';
import { toast } from 'sonner';
import type { Decision } from '../api/decisions';

type Props = ComponentProps<'button'> & { tone?: 'primary' | 'danger' | 'quiet'; icon?: LucideIcon; busy?: boolean };

export function Button({ tone, icon: Icon, busy, disabled, children, ...rest }: Props) {
  return (
    <button type="button" className={`button ${tone ?? ''}`} disabled={disabled || busy} aria-busy={busy} {...rest}>
      {busy ? <span className="spinner" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

/** In place of a button that the caller may not use. It stays in reach of the keyboard, and says why when pressed. */
export function Refused({ why, ...props }: Props & { why: string }) {
  const explain = (event: MouseEvent) => {
    event.preventDefault();
    toast(why);
  };
  return <Button {...props} tone={undefined} icon={Lock} aria-disabled title={why} onClick={explain} />;
}

/** The answer of `check`, or one that is made of another field, such as `canApprove`. */
type Verdict = Pick<Decision, 'allowed' | 'reason'> & { error?: string | null };

/** A button that the server's decision switches on. */
export function Guarded({ decision, ...props }: Props & { decision: Verdict | undefined }) {
  if (!decision) return <Button {...props} disabled />;
  if (decision.allowed) return <Button {...props} />;
  return <Refused {...props} why={decision.error ?? decision.reason} />;
}
