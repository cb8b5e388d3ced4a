// The contexts of a pasted kubeconfig, as the server reads them, and choosing among them.

import { skipToken, useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { ASK_ONCE } from '../../api/cache';
import { request } from '../../api/client';
import { describeError } from '../../api/errors';
import { graphql } from '../../gql';
import type { KubeconfigContextsMutation } from '../../gql/graphql';
import { useSettled } from '../../lib/hooks';
import { Select } from '../../ui/fields';
import { Notice } from '../../ui/states';

const Contexts = graphql(`
  mutation KubeconfigContexts($kubeconfig: String!) {
    kubeconfigContexts(kubeconfig: $kubeconfig) {
      name
      server
      cluster
      problem
    }
  }
`);

export type KubeContext = KubeconfigContextsMutation['kubeconfigContexts'][number];

export interface ContextList {
  /** Undefined until the text that is in the field has been read. */
  all: KubeContext[] | undefined;
  usable: KubeContext[];
  isReading: boolean;
  error: Error | null;
  retry: () => void;
}

/** The cache drops the answer, and the kubeconfig in its key, as soon as the text changes or the dialog closes. */
export function useContexts(kubeconfig: string): ContextList {
  const hasText = kubeconfig.trim() !== '';
  const isSettled = useSettled(kubeconfig, 300) === kubeconfig;
  const { data, error, refetch } = useQuery({
    queryKey: ['kubeconfigContexts', kubeconfig],
    queryFn:
      hasText && isSettled
        ? async ({ signal }) => (await request(Contexts, { kubeconfig }, signal)).kubeconfigContexts
        : skipToken,
    ...ASK_ONCE,
  });
  const usable = data?.filter(({ problem }) => !problem) ?? [];
  return { all: data, usable, isReading: hasText && !data && !error, error, retry: () => void refetch() };
}

/** Says why the file, or any context in it, cannot be used. */
export function ContextProblems({ contexts: { all, isReading, error, retry } }: { contexts: ContextList }) {
  if (isReading) return <p role="status">Reading its contexts…</p>;
  if (error)
    return (
      <Notice tone="bad">
        <p>The contexts of this kubeconfig could not be read: {describeError(error)}</p>
        <button type="button" className="link" onClick={retry}>
          Try again
        </button>
      </Notice>
    );
  if (all?.length === 0) return <Notice tone="bad">This kubeconfig has no contexts.</Notice>;
  const unusable = all?.filter(({ problem }) => problem) ?? [];
  if (unusable.length === 0) return null;
  return (
    <Notice tone="warn">
      <ul aria-label="Contexts that cannot be used">
        {unusable.map(({ name, problem }, index) => (
          <li key={index}>
            The context <strong>{name}</strong> cannot be used: {problem}
          </li>
        ))}
      </ul>
    </Notice>
  );
}

interface SelectProps {
  label: string;
  hint?: ReactNode;
  /** What choosing none is called. */
  none: string;
  usable: KubeContext[];
  value: KubeContext | undefined;
  onChange: (name: string) => void;
}

/** Each context is shown with its address, since a name alone may say nothing of where it leads. */
export function ContextSelect({ none, usable, value, ...field }: SelectProps) {
  const options = usable.map(({ name, server }) => [name, `${name} (${server ?? 'no address'})`] as const);
  return <Select {...field} options={[['', none], ...options]} value={value?.name ?? ''} />;
}
