import type { ReactNode } from 'react';
import { useGraph } from '../api/cache';
import { ApiError } from '../api/client';
import { anyOf, Check, type Question } from '../api/decisions';
import { Failure, Loaded } from './states';

/**
 * Shows a view to whoever is allowed one of the questions, and the reason to anyone else. It asks first, because trying would
 * put a refusal in the log against someone who only opened a tab.
 */
export function IfAllowed({ questions, children }: { questions: Question[]; children: ReactNode }) {
  return (
    <Loaded from={useGraph(Check, { questions })}>
      {({ check }) => {
        const decision = anyOf(...check);
        if (decision?.allowed) return children;
        const message = decision?.error ?? decision?.reason ?? '';
        return <Failure error={new ApiError({ message, extensions: { code: 'FORBIDDEN' } })} />;
      }}
    </Loaded>
  );
}
