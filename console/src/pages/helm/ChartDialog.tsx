// What installing and upgrading share: the preview, and the job that follows the form.

import { useMutation } from '@tanstack/react-query';
import { useState, type ReactNode } from 'react';
import { doubtLostAnswer, refresh } from '../../api/cache';
import { request } from '../../api/client';
import { graphql } from '../../gql';
import { Button } from '../../ui/Button';
import { YamlFile } from '../../ui/Code';
import { FormDialog } from '../../ui/Dialog';
import { Checkbox } from '../../ui/fields';
import { ErrorNotice, Notice } from '../../ui/states';
import { isChosen, toChartInput, type ChartSource } from './ChartFields';
import { JobDialog } from './JobDialog';
import type { Release } from './release';

const Install = graphql(`
  mutation HelmInstall($release: ReleaseInput!, $chart: ChartInput!, $values: String) {
    job: helmInstall(release: $release, chart: $chart, values: $values) {
      id
      error
      manifest
    }
  }
`);

const Upgrade = graphql(`
  mutation HelmUpgrade($release: ReleaseInput!, $chart: ChartInput!, $values: String) {
    job: helmUpgrade(release: $release, chart: $chart, values: $values) {
      id
      error
      manifest
    }
  }
`);

/** What Helm is asked to do. */
interface Order {
  verb: 'Install' | 'Upgrade';
  release: Release;
  source: ChartSource;
  /** All of the release's values, so an empty text leaves it none. With null, an upgrade keeps those that it has. */
  values: string | null;
}

async function send({ verb, release, source, values }: Order, options: { dryRun: boolean; wait: boolean }) {
  const variables = {
    release: { ...release, ...options },
    chart: await toChartInput(source),
    values: values?.trim() === '' ? '{}' : values,
  };
  return (await request(verb === 'Install' ? Install : Upgrade, variables)).job;
}

const isSameOrder = (one: Order, other: Order) =>
  one.verb === other.verb &&
  one.release === other.release &&
  one.source === other.source &&
  one.values === other.values;

interface Props {
  title: string;
  order: Order;
  isBlocked: boolean;
  onClose: () => void;
  /** The fields that make up the order. */
  children: ReactNode;
}

export function ChartDialog({ title, order, isBlocked, onClose, children }: Props) {
  const [wait, setWait] = useState(false);
  const [isRetry, setRetry] = useState(false);
  const start = useMutation({
    mutationFn: (sent: Order) => send(sent, { dryRun: false, wait }).catch(doubtLostAnswer),
    // The page behind learns of the job, and follows it if this dialog is closed.
    onSuccess: () => void refresh(),
  });
  const preview = useMutation({ mutationFn: (sent: Order) => send(sent, { dryRun: true, wait }) });
  // A preview of something else than what would be installed is worse than none.
  const previewed = preview.variables && isSameOrder(preview.variables, order) ? preview : undefined;

  if (start.isSuccess) {
    const goBack = () => {
      setRetry(true);
      start.reset();
    };
    const jobTitle = `${start.variables.verb} ${start.variables.release.name}`;
    return <JobDialog id={start.data.id} title={jobTitle} hasTypedWork onClose={onClose} onBack={goBack} />;
  }
  const isDisabled = isBlocked || !isChosen(order.source);
  return (
    <FormDialog
      wide
      title={title}
      verb={order.verb}
      disabled={isDisabled}
      holdsWork={isRetry}
      progress={start}
      onSubmit={() => start.mutate(order)}
      onClose={onClose}
    >
      {children}
      <div className="section-header">
        <Checkbox label="Wait until its workloads are ready" checked={wait} onChange={setWait} />
        <Button disabled={isDisabled} busy={preview.isPending} onClick={() => preview.mutate(order)}>
          Preview
        </Button>
      </div>
      <ErrorNotice error={previewed?.error} />
      {previewed?.data?.error && <Notice tone="bad">{previewed.data.error}</Notice>}
      {previewed?.data?.manifest && <YamlFile name="manifest.yaml" text={previewed.data.manifest} />}
    </FormDialog>
  );
}
