import { useGraph } from '../../api/cache';
import { Check, type Decision, type Question } from '../../api/decisions';
import { shortName } from '../../lib/text';
import { Chips } from '../../ui/Badge';
import { Section } from '../../ui/Page';
import { Loaded, Notice } from '../../ui/states';
import { DecisionPath } from './DecisionPath';
import { IndirectRoutes, UnlistedRoutes } from './indirect';
import { useQuestion } from './question';
import { QuestionForm, Unasked } from './QuestionForm';

function Answer({ question, decision }: { question: Question; decision: Decision }) {
  const { allowed, error, reason, matched, nearestMisses, requestable, indirect } = decision;
  if (error) return <Notice tone="bad">{error}</Notice>;
  const isDenied = matched.some(({ deny }) => deny);
  const refusal = isDenied ? 'Denied' : 'Not allowed';
  const hasRoutes = indirect.length > 0;
  return (
    <>
      <div role="status">
        <Notice tone={allowed ? 'good' : hasRoutes ? 'warn' : 'bad'}>
          <h2>
            {allowed ? 'Allowed' : refusal}
            {hasRoutes && ', but the Secret can still be reached'}
          </h2>
          {reason}
        </Notice>
      </div>
      <DecisionPath question={question} decision={decision} />
      {hasRoutes && <IndirectRoutes routes={indirect} isDenied={isDenied} />}
      {!allowed && <UnlistedRoutes question={question} />}
      {nearestMisses.length > 0 && (
        <Section title="What came nearest">
          <ul className="card stack">
            {nearestMisses.map((miss) => (
              <li key={miss}>{miss}</li>
            ))}
          </ul>
        </Section>
      )}
      {requestable.length > 0 && (
        <Notice tone="info">
          It can be requested under <Chips items={requestable.map(shortName)} />
        </Notice>
      )}
    </>
  );
}

export function Explain() {
  const asking = useQuestion();
  const { question } = asking;
  const answer = useGraph(Check, question && { questions: [question] });
  return (
    <>
      <QuestionForm asking={asking} withPrincipal />
      {question ? (
        <Loaded from={answer}>
          {({ check: [decision] }) => decision && <Answer question={question} decision={decision} />}
        </Loaded>
      ) : (
        <Unasked asking={asking} />
      )}
    </>
  );
}
