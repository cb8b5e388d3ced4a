// Errors in words that a person can use. A library's own message speaks of tokens, types and properties.

import { ApiError } from './client';

/** The server's GraphQL library refuses an argument of the wrong form before Keelward sees it. */
function describeAnswer(message: string) {
  if (message.startsWith('Failed to parse "DateTime"')) return 'that is not a date and time that Keelward can read';
  if (message.startsWith('Failed to parse "Int"')) return 'a number is not whole, or is out of range';
  const argument = /^Invalid value for argument "([^"]+)"/.exec(message)?.[1];
  return argument ? `the value of ${argument} is not valid` : message;
}

/** What to show for anything that was thrown. Use it in place of `error.message`. */
export function describeError(error: unknown): string {
  if (error instanceof ApiError) return describeAnswer(error.message);
  if (error instanceof SyntaxError) return 'the text is not valid JSON';
  if (error instanceof Error && error.name === 'YAMLParseError') {
    const line = (error as { linePos?: { line: number }[] }).linePos?.[0]?.line;
    return line ? `the text is not valid YAML at line ${line}` : 'the text is not valid YAML';
  }
  // The console throws its own words as a plain Error. The browser and the libraries throw kinds of their own.
  if (error instanceof Error && error.constructor === Error) return error.message;
  return 'the console met something that it did not expect';
}
