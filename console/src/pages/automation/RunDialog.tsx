import { useState } from 'react';
import { useLocation } from 'wouter';
import { useChange, useGraph } from '../../api/cache';
import { useDecisions, type Question } from '../../api/decisions';
import { graphql } from '../../gql';
import { useSettled } from '../../lib/hooks';
import { shortName } from '../../lib/text';
import { FormDialog } from '../../ui/Dialog';
import { Input, Select, type Option } from '../../ui/fields';
import { ErrorNotice, Notice } from '../../ui/states';
import { specOf, type PolicyObject } from '../policy/data';
import { referenceOf } from '../policy/kinds';
import { Search, type Item } from './Catalogue';
import { runHref } from './runs';

const Start = graphql(`
  mutation RunPlaybook($playbook: String!, $parameters: JSON, $target: String) {
    runPlaybook(playbook: $playbook, parameters: $parameters, target: $target) {
      id
    }
  }
`);

export const runQuestion = ({ namespace, name }: PolicyObject, target?: Item): Question => ({
  action: 'playbook:run',
  resource: { type: 'playbook', namespace, name },
  target,
});

function TargetFields({
  type,
  target,
  onChange,
}: {
  type: string;
  target: Item | undefined;
  onChange: (item: Item | undefined) => void;
}) {
  const [prefix, setPrefix] = useState('');
  const { data, error } = useGraph(Search, { type, search: { name: `${useSettled(prefix, 250)}*` } });
  const found = data?.catalogue.items ?? [];
  const items = target && !found.some(({ id }) => id === target.id) ? [target, ...found] : found;
  const options = items.map(({ id, name }): Option => [id, id === name ? name : `${name} (${id})`]);
  return (
    <>
      {(prefix || data?.catalogue.next) && (
        <Input label="Target’s name begins with" type="search" value={prefix} onChange={setPrefix} />
      )}
      <Select
        label="Target"
        required
        options={[['', `Choose a ${type}`], ...options]}
        value={target?.id ?? ''}
        onChange={(id) => onChange(items.find((item) => item.id === id))}
      />
      <ErrorNotice error={error} />
    </>
  );
}

export function RunDialog({ playbook, onClose }: { playbook: PolicyObject; onClose: () => void }) {
  const { description, parameters = [], target: wanted, approval } = specOf(playbook);
  const [, navigate] = useLocation();
  const [values, setValues] = useState(Object.fromEntries(parameters.map((one) => [one.name, one.default ?? ''])));
  const [target, setTarget] = useState<Item>();
  const { run: decision } = useDecisions({ run: runQuestion(playbook, target) });
  const refusal = (target ?? !wanted) && decision?.allowed === false && (decision.error ?? decision.reason);
  const start = useChange(Start, ({ runPlaybook }) => navigate(runHref(runPlaybook.id)));
  const submit = () => start.mutate({ playbook: referenceOf(playbook), parameters: values, target: target?.id });
  return (
    <FormDialog
      title={`Run ${shortName(referenceOf(playbook))}`}
      verb="Run"
      disabled={Boolean(refusal)}
      progress={start}
      onSubmit={submit}
      onClose={onClose}
    >
      <p className="muted">
        {description} Its steps use its own rights, not yours.{approval && ' It waits until someone else approves it.'}
      </p>
      {wanted && <TargetFields type={wanted.type} target={target} onChange={setTarget} />}
      {parameters.map(({ name, description: hint, options, default: given }) => {
        const props = {
          label: name,
          hint,
          required: given === undefined,
          value: values[name] ?? '',
          onChange: (value: string) => setValues({ ...values, [name]: value }),
        };
        return options?.length ? <Select key={name} options={options} {...props} /> : <Input key={name} {...props} />;
      })}
      {refusal && <Notice tone="bad">{refusal}</Notice>}
    </FormDialog>
  );
}
