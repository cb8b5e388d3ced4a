const KEY = 'keelward-theme';
const root = document.documentElement;

export function applySavedTheme() {
  root.dataset.theme = localStorage.getItem(KEY) ?? 'system';
}

/** Switching back to what the system prefers follows the system again. */
export function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const now = root.dataset.theme === 'system' ? system : root.dataset.theme;
  const next = now === 'dark' ? 'light' : 'dark';
  localStorage.setItem(KEY, next === system ? 'system' : next);
  applySavedTheme();
}
