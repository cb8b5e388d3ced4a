import { useEffect, useState, useSyncExternalStore } from 'react';
import { useSearchParams } from 'wouter';

/** The value once it has stopped changing. */
export function useSettled<Value>(value: Value, milliseconds: number): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value, milliseconds]);
  return settled;
}

function everySecond(onTick: () => void) {
  const timer = setInterval(onTick, 1000);
  return () => clearInterval(timer);
}

/** Something worked out from the time. The component renders again only when the result differs. */
export function useClock<Value extends string | boolean>(read: (now: number) => Value): Value {
  return useSyncExternalStore(everySecond, () => read(Math.floor(Date.now() / 1000) * 1000));
}

/** State that lives in the address, so that what is on the screen can be sent as a link. */
export function useAddress() {
  const [params, setParams] = useSearchParams();
  const values: Record<string, string | undefined> = Object.fromEntries(params);
  const update = (changes: Record<string, string>) => {
    const kept = Object.entries({ ...Object.fromEntries(params), ...changes }).filter(([, value]) => value);
    setParams(kept, { replace: true });
  };
  return [values, update] as const;
}
