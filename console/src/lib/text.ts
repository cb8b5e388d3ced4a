export const count = (amount: number, one: string, many = `${one}s`) =>
  `${amount.toLocaleString('en')} ${amount === 1 ? one : many}`;

/** Drops the namespace that nearly every reference has. */
export const shortName = (reference: string) => reference.replace(/^default\//, '');

export const roleName = (reference: string) => shortName(reference).replace(/^keelward-builtin\/(.*)/, '$1 (built-in)');

export const words = (text: string) => text.split(/[\s,]+/).filter(Boolean);

export const labelList = (labels: unknown) =>
  Object.entries((labels ?? {}) as Record<string, string>).map(([key, value]) => `${key}=${value}`);

export const parseLabels = (text: string) =>
  Object.fromEntries(
    words(text).map((pair) => {
      const [key = '', ...value] = pair.split('=');
      return [key, value.join('=')];
    }),
  );

export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** `NeedsClusterAdmin` and `FETCHING_CHART` in plain words. */
export const spaced = (name: string) =>
  sentence(
    name
      .replace(/([a-z])([A-Z])/g, '$1 $2')
      .replaceAll('_', ' ')
      .toLowerCase(),
  );

const UNITS = [
  ['d', 86_400],
  ['h', 3_600],
  ['m', 60],
  ['s', 1],
] as const;

/** A length of time in its largest units, such as `1h 5m`. */
export function span(milliseconds: number, parts: number): string {
  let rest = Math.max(0, Math.floor(milliseconds / 1000));
  const shown: string[] = [];
  for (const [unit, seconds] of UNITS) {
    if (shown.length > 0 || rest >= seconds || unit === 's') shown.push(`${Math.floor(rest / seconds)}${unit}`);
    rest %= seconds;
  }
  return shown.slice(0, parts).join(' ');
}

/** A position in a recording, such as `4:07` or `1:04:07`. */
export function clockTime(seconds: number): string {
  const whole = Math.floor(seconds);
  const twoDigits = (amount: number) => String(amount % 60).padStart(2, '0');
  const minutes = Math.floor(whole / 60);
  if (minutes < 60) return `${minutes}:${twoDigits(whole)}`;
  return `${Math.floor(minutes / 60)}:${twoDigits(minutes)}:${twoDigits(whole)}`;
}

/** Writes out the characters that a browser would hide, or that would turn the text around. Tabs and newlines stay. */
export const showControls = (text: string) =>
  text.replace(/(?![\t\n])[\p{Cc}\p{Cf}]/gu, (control) => `\\u{${(control.codePointAt(0) ?? 0).toString(16)}}`);

/** A template tag for a path whose parts come from users. */
export const path = (fixed: TemplateStringsArray, ...parts: string[]) =>
  String.raw({ raw: fixed }, ...parts.map(encodeURIComponent));

export function withQuery(base: string, values: Record<string, string | null | undefined>) {
  const given = Object.entries(values).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `${base}?${new URLSearchParams(given).toString()}` : base;
}
