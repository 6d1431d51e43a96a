const DOUBLE_WIDTH = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}]/gu;

/** About how many columns of a terminal a printable text takes. */
export function widthOf(text: string): number {
  return Array.from(text.replace(DOUBLE_WIDTH, '  ')).length;
}

export function clip(text: string, columns: number): string {
  if (widthOf(text) <= columns) return text;
  let width = 0;
  return `${Array.from(text)
    .filter((char) => (width += widthOf(char)) < columns)
    .join('')}…`;
}
