//! Playing a recording on a real terminal.

use vte::{Params, Parser, Perform};

/// The last letters of the control sequences that move the cursor, erase, scroll or colour.
const DRAWING_SEQUENCES: &str = "@ABCDEFGHJKLMPSTXZ`abdefgmrsu";
/// The private modes for wrapping, showing the cursor, and the second screen.
const DRAWING_MODES: [u16; 6] = [7, 25, 47, 1047, 1048, 1049];

/// Takes out of a shell's output all that does more than draw. A question would have its answer typed into the
/// reader's own shell, and other sequences set their clipboard, their title or their keys.
#[derive(Default)]
pub struct SafeOutput {
    parser: Parser,
    drawing: Drawing,
}

#[derive(Default)]
struct Drawing {
    text: String,
    is_on_second_screen: bool,
}

impl SafeOutput {
    /// What is safe to write of the next piece of output.
    pub fn filter(&mut self, output: &str) -> String {
        self.parser.advance(&mut self.drawing, output.as_bytes());
        std::mem::take(&mut self.drawing.text)
    }

    /// What puts a terminal back as it was, wherever the recording has stopped.
    pub fn restore(&self) -> String {
        let first_screen = if self.drawing.is_on_second_screen { "\x1b[?1049l" } else { "" };
        // Lifting the limits on scrolling moves the cursor, so its place is kept.
        format!("{first_screen}\x1b7\x1b[r\x1b8\x1b[0m\x1b(B\x1b[?7h\x1b[?25h")
    }
}

impl Perform for Drawing {
    fn print(&mut self, character: char) {
        if !character.is_control() {
            self.text.push(character);
        }
    }

    fn execute(&mut self, byte: u8) {
        if matches!(byte, b'\n' | b'\r' | b'\t' | b'\x08') {
            self.text.push(byte.into());
        }
    }

    fn csi_dispatch(&mut self, parameters: &Params, intermediates: &[u8], is_too_long: bool, action: char) {
        match (intermediates, action) {
            _ if is_too_long => {}
            ([], _) if DRAWING_SEQUENCES.contains(action) => {
                let written = |parts: &[u16]| parts.iter().map(u16::to_string).collect::<Vec<_>>().join(":");
                let parameters: Vec<String> = parameters.iter().map(written).collect();
                self.text += &format!("\x1b[{}{action}", parameters.join(";"));
            }
            ([b'?'], 'h' | 'l') => {
                for mode in parameters.iter().flatten().filter(|mode| DRAWING_MODES.contains(mode)) {
                    if matches!(mode, 47 | 1047 | 1049) {
                        self.is_on_second_screen = action == 'h';
                    }
                    self.text += &format!("\x1b[?{mode}{action}");
                }
            }
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _: bool, action: u8) {
        // These keep the cursor's place, scroll by a line, or choose the characters that draw boxes.
        if let ([], b'7' | b'8' | b'D' | b'E' | b'M') | ([b'('], b'0' | b'B') = (intermediates, action) {
            self.text.push('\x1b');
            self.text.extend(intermediates.iter().copied().chain([action]).map(char::from));
        }
    }
}
