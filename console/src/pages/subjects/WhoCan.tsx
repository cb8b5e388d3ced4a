import { Link } from 'wouter';
import { useGraph } from '../../api/cache';
import { graphql } from '../../gql';
import type { WhoCanQuery } from '../../gql/graphql';
import { useAddress } from '../../lib/hooks';
import { count, sentence, shortName, withQuery } from '../../lib/text';
import { Badge, Chips } from '../../ui/Badge';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { TimeInput, UnreadableTime } from '../audit/TimeInput';
import { parseInstant } from '../audit/times';
import { isReveal, UnlistedRoutes } from './indirect';
import { useQuestion } from './question';
import { QuestionForm, Unasked } from './QuestionForm';

const Holders = graphql(`
  query WhoCan($question: JSON!, $at: DateTime) {
    whoCan(question: $question, at: $at, indirect: true) {
      principal
      allowed
      reason
      matched {
        binding
        through
      }
      indirect {
        how
        bindings
      }
    }
  }
`);

type Holder = WhoCanQuery['whoCan'][number];

const TONES = { Allowed: 'good', Indirectly: 'warn', Overridden: 'bad' } as const;

/** The server ends its reason like this for someone whose teams it cannot know yet. */
const mustSignIn = ({ reason }: Holder) => reason.includes('; but ');

function outcome({ allowed, indirect }: Holder): keyof typeof TONES {
  if (allowed) return 'Allowed';
  return indirect.length > 0 ? 'Indirectly' : 'Overridden';
}

function bindings({ matched, indirect }: Holder): string[] {
  const all = [...matched.map(({ binding }) => binding), ...indirect.flatMap((route) => route.bindings)];
  return [...new Set(all)].map(shortName);
}

const subjects = (row: Holder) => [...new Set(row.matched.map(({ through }) => through))];

/** The rest open in place, since a question about the past has no explanation to link to. */
function Routes({ routes: [first, ...others] }: { routes: Holder['indirect'] }) {
  if (!first) return null;
  return (
    <>
      {sentence(first.how)}
      {others.length > 0 && (
        <details>
          <summary>{count(others.length, 'more route')}</summary>
          <ul className="stack">
            {others.map(({ how }) => (
              <li key={how}>{sentence(how)}</li>
            ))}
          </ul>
        </details>
      )}
    </>
  );
}

const HOW: Column<Holder> = {
  name: 'How, if indirectly',
  width: '28%',
  text: (row) => row.indirect.map(({ how }) => how).join(' '),
  cell: (row) => <Routes routes={row.indirect} />,
};

export function WhoCan() {
  const asking = useQuestion();
  const [{ at = '' }, update] = useAddress();
  const instant = at ? parseInstant(at, 'end') : undefined;
  const { question, fields } = asking;
  const answer = useGraph(Holders, question && instant !== null ? { question, at: instant } : null);
  const columns: Column<Holder>[] = [
    {
      name: 'Principal',
      text: (row) => row.principal,
      // The explanation is of one principal, today.
      cell: ({ principal }) =>
        at || principal.includes('*') ? (
          principal
        ) : (
          <Link href={withQuery('/subjects', { ...fields, as: principal })}>{principal}</Link>
        ),
    },
    {
      name: 'Outcome',
      width: '9rem',
      text: outcome,
      cell: (row) => (
        <>
          <Badge tone={TONES[outcome(row)]}>{outcome(row)}</Badge>
          {mustSignIn(row) && <small>Once they have signed in</small>}
        </>
      ),
    },
    ...(question && isReveal(question.action) ? [HOW] : []),
    {
      name: 'Bindings',
      text: (row) => bindings(row).join(' '),
      cell: (row) => <Chips items={bindings(row)} most={4} />,
    },
    { name: 'Through', text: (row) => subjects(row).join(', ') },
  ];
  return (
    <>
      <div className="stack">
        <QuestionForm asking={asking} />
        <div className="fields compact">
          <TimeInput
            label="As it was at (empty for now)"
            edge="end"
            value={at}
            onChange={(value) => update({ at: value })}
          />
        </div>
      </div>
      {instant === null && <UnreadableTime text={at} />}
      {!question && <Unasked asking={asking} />}
      {question && instant !== null && (
        <Loaded from={answer}>
          {({ whoCan }) => (
            <div className="stack">
              <Table
                label="Holders"
                rows={whoCan}
                columns={columns}
                rowKey={(row) => row.principal}
                empty={<Empty title={at ? 'Nobody could do this then' : 'Nobody can do this'} />}
              />
              <UnlistedRoutes question={question} />
            </div>
          )}
        </Loaded>
      )}
    </>
  );
}
