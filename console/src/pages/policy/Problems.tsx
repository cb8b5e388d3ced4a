import { CircleCheck } from 'lucide-react';
import { Link } from 'wouter';
import type { Problem } from '../../gql/graphql';
import { Many } from '../../ui/Many';
import { Empty, Loaded, Notice } from '../../ui/states';
import { useWarnings } from './data';
import { objectHref } from './kinds';

type Shown = Omit<Problem, 'position'> & { position?: { line: number } | null };

function Origin({ problem: { object, field, position }, isLinked }: { problem: Shown; isLinked?: boolean }) {
  const [kind = '', reference = ''] = object?.split(' ') ?? [];
  const rest = [field, isLinked || !position ? '' : `line ${position.line}`].filter(Boolean).join(', ');
  return (
    <p>
      <strong>{isLinked && object ? <Link href={objectHref(kind, reference)}>{object}</Link> : object}</strong>{' '}
      <code className="muted">{rest}</code>
    </p>
  );
}

export function Problems({ problems, isLinked }: { problems: readonly Shown[]; isLinked?: boolean }) {
  if (problems.length === 0) return null;
  return (
    <Many items={[...problems.entries()]} className="stack">
      {([index, problem]) => (
        <li key={index}>
          <Notice tone={problem.severity === 'error' ? 'bad' : 'warn'}>
            <Origin problem={problem} isLinked={isLinked} />
            <p>{problem.message}</p>
            {problem.hint && <p className="muted">{problem.hint}</p>}
          </Notice>
        </li>
      )}
    </Many>
  );
}

export function Warnings() {
  return (
    <Loaded from={useWarnings()}>
      {({ lint }) =>
        lint.length > 0 ? <Problems problems={lint} isLinked /> : <Empty icon={CircleCheck} title="No warnings" />
      }
    </Loaded>
  );
}
