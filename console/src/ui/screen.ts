// How a terminal looks, whether it shows a shell or a recording of one.

const FONT = { fontFamily: '"JetBrains Mono", monospace', fontSize: 13 };

export const SCREEN_OPTIONS = {
  ...FONT,
  scrollback: 5_000,
  minimumContrastRatio: 4.5,
  theme: { background: '#0d0f13', foreground: '#dde1e8' },
};

/** A screen measures its cells once, so the font has to be there first. If it does not come, another will do. */
export const loadScreenFont = () => document.fonts.load(`${FONT.fontSize}px ${FONT.fontFamily}`).catch(() => []);
