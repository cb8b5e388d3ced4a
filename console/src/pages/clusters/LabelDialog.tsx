import { useState } from 'react';
import { useChange } from '../../api/cache';
import { graphql } from '../../gql';
import { labelList } from '../../lib/text';
import { Chips } from '../../ui/Badge';
import { FormDialog } from '../../ui/Dialog';
import { Input } from '../../ui/fields';
import { Facts } from '../../ui/Page';
import { Notice } from '../../ui/states';
import { announce } from '../policy/Enforcement';
import { labelChanges, labelProblem } from './labels';

const Label = graphql(`
  mutation LabelCluster($name: String!, $set: JSON, $remove: [String!]!) {
    labelCluster(name: $name, set: $set, remove: $remove) {
      revision
    }
  }
`);

interface Props {
  name: string;
  /** As they were when the dialog opened. */
  labels: unknown;
  onClose: () => void;
}

export function LabelDialog({ name, labels, onClose }: Props) {
  const before = labelList(labels).join(', ');
  const [text, setText] = useState(before);
  const label = useChange(Label, ({ labelCluster }) => {
    announce(`Changed the labels of ${name}`, labelCluster);
    onClose();
  });
  const problem = labelProblem(text);
  const { set, remove } = labelChanges(before, text);
  const setLabels = labelList(set);
  return (
    <FormDialog
      title={`Labels of ${name}`}
      verb="Save"
      disabled={problem !== null || setLabels.length + remove.length === 0}
      progress={label}
      onSubmit={() => label.mutate({ name, set, remove })}
      onClose={onClose}
    >
      <Notice tone="warn">
        Bindings that select clusters by label follow at once. People may gain or lose access to {name}, and a deny may
        stop applying there.
      </Notice>
      <Input
        label="Labels"
        placeholder="env=prod, region=eu"
        hint={problem}
        aria-invalid={problem !== null}
        value={text}
        onChange={setText}
      />
      {!problem && (
        <Facts
          of={{
            Sets: setLabels.length > 0 && <Chips items={setLabels} />,
            Removes: remove.length > 0 && <Chips items={remove} />,
          }}
        />
      )}
    </FormDialog>
  );
}
