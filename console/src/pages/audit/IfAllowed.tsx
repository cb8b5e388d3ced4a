import type { ReactNode } from 'react';
import { useGraph } from '../../api/cache';
import { ApiError } from '../../api/client';
import { anyOf, Check } from '../../api/decisions';
import { Failure, Loaded } from '../../ui/states';

/**
 * Shows a view to whoever has one of the actions, and the reason to anyone else. It asks first, because trying would
 * put a refusal in the log against someone who only opened a tab.
 */
export function IfAllowed({ actions, children }: { actions: readonly string[]; children: ReactNode }) {
  return (
    <Loaded from={useGraph(Check, { questions: actions.map((action) => ({ action })) })}>
      {({ check }) => {
        const decision = anyOf(...check);
        if (decision?.allowed) return children;
        const message = decision?.error ?? decision?.reason ?? '';
        return <Failure error={new ApiError({ message, extensions: { code: 'FORBIDDEN' } })} />;
      }}
    </Loaded>
  );
}
