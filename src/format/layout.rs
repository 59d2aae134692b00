//! Decides where lines break and how far they are indented, in one pass over the tokens.
//!
//! A statement that is too long first moves whole clauses to the next line. Only a clause that
//! fits on no line has its brackets opened:
//!
//! ```text
//! %y = conv(%x, %w)                func @main(
//!     {strides = [2, 2]}             %x: tensor<2xf32>,
//!     : tensor<1x8x4x4xf32>          %w: tensor<2xf32> {variable}
//!                                  ) -> (tensor<2xf32>) {
//! ```

use std::ops::Range;

use super::output::Output;
use super::pieces::{Opens, Piece, Place, pieces};
use super::pins::Pins;
use super::{INDENT, WIDTH};
use crate::base::Source;
use crate::text::{SourceMap, Token, comments};

/// The indentation of the rest of a statement, which must not look like the inside of its block.
const CONTINUATION: usize = 4;

/// Writes one part of a file.
pub(super) fn lay_out(
    source: &Source,
    part: Range<usize>,
    map: &SourceMap,
    pins: &Pins,
    output: &mut Output<'_>,
) {
    let pieces = pieces(source.text(), map);
    let (frames, widths, forced) = (vec![Frame::default()], Vec::new(), Vec::new());
    let mut layout = Layout { source, part, pins, pieces: &pieces, widths, forced, frames, output };
    layout.measure();
    (0..pieces.len()).for_each(|index| layout.piece(index));
    layout.finish();
}

/// An open block or list.
#[derive(Clone, Copy, Default)]
struct Frame {
    /// The indentation of its contents, and of its closing bracket.
    inner: usize,
    outer: usize,
    style: Style,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Style {
    OneLine,
    /// As many items on each line as fit.
    Filled,
    #[default]
    LineEach,
}

struct Layout<'a, 's> {
    source: &'a Source,
    part: Range<usize>,
    pins: &'a Pins,
    pieces: &'a [Piece],
    /// Running totals before each piece: columns on one endless line, and gaps that must break.
    widths: Vec<usize>,
    forced: Vec<u32>,
    frames: Vec<Frame>,
    output: &'a mut Output<'s>,
}

impl Layout<'_, '_> {
    fn measure(&mut self) {
        let (mut width, mut forced) = (0, 0);
        for (index, piece) in self.pieces.iter().enumerate() {
            self.widths.push(width);
            self.forced.push(forced);
            width += usize::from(piece.has_space) + piece.width as usize;
            let gap = self.gap(index);
            let has_comment = self.source.text()[gap.clone()].contains('/');
            forced += u32::from(has_comment || self.kept_breaks(gap, false) > 0);
        }
        self.widths.push(width);
        self.forced.push(forced);
    }

    /// The blanks and comments before a piece, or after the last.
    fn gap(&self, index: usize) -> Range<usize> {
        let start = self.pieces[..index].last().map_or(self.part.start, |at| at.lexeme.range().end);
        start..self.pieces.get(index).map_or(self.part.end, |at| at.lexeme.range().start)
    }

    /// How many line breaks some blanks become. One blank line stays, and so do pinned lines.
    fn kept_breaks(&self, blanks: Range<usize>, wants_break: bool) -> usize {
        let is_on_one_line = !self.source.text()[blanks.clone()].contains(['\n', '\r']);
        if is_on_one_line && !wants_break {
            return 0;
        }
        let [first, last] = [blanks.start, blanks.end].map(|at| self.source.line_index(at));
        match last - first {
            written @ (0 | 1) if self.pins.touch(first..=last) => written,
            0 | 1 => wants_break.into(),
            written if self.pins.touch(first + 1..=last - 1) => written,
            _ => 2,
        }
    }

    /// Whether some pieces can go on one line, the first starting in `column`.
    fn fit(&self, pieces: Range<usize>, column: usize) -> bool {
        let space = usize::from(self.pieces[pieces.start].has_space);
        self.forced[pieces.end] == self.forced[pieces.start + 1]
            && column + self.widths[pieces.end] - self.widths[pieces.start] - space <= WIDTH
    }

    fn fit_here(&self, pieces: Range<usize>) -> bool {
        let space = usize::from(self.pieces[pieces.start].has_space);
        self.fit(pieces, self.output.column() + space)
    }

    /// The next piece that may start a line.
    fn next_break(&self, index: usize) -> usize {
        let mut later = index + 1..self.pieces.len();
        later.find(|&next| self.pieces[next].place != Place::Glued).unwrap_or(self.pieces.len())
    }

    /// Where the clause or the item that starts at a piece ends.
    fn end_of_unit(&self, start: usize) -> usize {
        let mut end = self.next_break(start);
        while let Opens::List { end: closer, .. } = self.pieces[end - 1].opens {
            end = self.next_break(closer as usize);
        }
        end
    }

    fn frame(&self) -> Frame {
        *self.frames.last().expect("the outermost frame never closes")
    }

    fn wants_break(&self, index: usize) -> bool {
        let (Frame { inner, style, .. }, piece) = (self.frame(), &self.pieces[index]);
        match piece.place {
            Place::Glued => false,
            Place::Statement | Place::Label => true,
            // An empty block has no space inside it.
            Place::BlockEnd => piece.has_space,
            Place::NextItem if style == Style::Filled => {
                !self.fit_here(index..self.end_of_unit(index))
            }
            Place::FirstItem | Place::NextItem | Place::ListEnd => style != Style::OneLine,
            Place::Clause => {
                let (clause, start) = (index..self.end_of_unit(index), inner + CONTINUATION);
                let can_open_here = self.fit_here(index..self.next_break(index));
                self.output.column() > start
                    && !self.fit_here(clause.clone())
                    && (self.fit(clause, start) || !can_open_here)
            }
        }
    }

    fn piece(&mut self, index: usize) {
        let (Frame { inner, outer, .. }, piece) = (self.frame(), &self.pieces[index]);
        let (indent, comment_indent) = match piece.place {
            Place::Statement | Place::FirstItem | Place::NextItem => (inner, inner),
            Place::BlockEnd | Place::ListEnd | Place::Label => (outer, inner),
            Place::Glued if piece.opens == Opens::Block || piece.lexeme.token == Token::Else => {
                (inner, inner)
            }
            Place::Clause | Place::Glued => (inner + CONTINUATION, inner + CONTINUATION),
        };
        let wants_break = self.wants_break(index);
        let blanks = self.comments(self.gap(index), comment_indent);
        self.blanks(blanks.clone(), wants_break || blanks.start > self.gap(index).start);
        self.output.pad(if self.output.column() == 0 { indent } else { piece.has_space.into() });
        if matches!(piece.place, Place::BlockEnd | Place::ListEnd) {
            self.frames.pop();
        }
        self.open_frame(index);
        self.output.token(piece.lexeme);
    }

    fn open_frame(&mut self, index: usize) {
        let (outer, style) = match self.pieces[index].opens {
            Opens::Nothing => return,
            Opens::Block => (self.frame().inner, Style::LineEach),
            Opens::List { end, is_simple } => {
                let end = end as usize;
                let is_empty = end == index + 1;
                // A comment after the closing bracket is no reason to open the list.
                let is_unforced = |&next: &usize| self.forced[next + 1] == self.forced[next];
                let tail = (end + 1..self.next_break(end)).take_while(is_unforced).count();
                let style = match is_simple {
                    _ if is_empty || self.fit(index..end + 1 + tail, self.output.column()) => {
                        Style::OneLine
                    }
                    true => Style::Filled,
                    false => Style::LineEach,
                };
                (self.output.indent(), style)
            }
        };
        self.frames.push(Frame { inner: outer + INDENT, outer, style });
    }

    /// Writes the comments in a gap, and gives the blanks after the last.
    fn comments(&mut self, mut gap: Range<usize>, indent: usize) -> Range<usize> {
        if !self.source.text()[gap.clone()].contains('/') {
            return gap;
        }
        for comment in comments(self.source.text(), gap.clone()) {
            let blanks = gap.start..comment.range.start;
            let has_break = self.source.text()[blanks.clone()].contains(['\n', '\r']);
            self.blanks(blanks, has_break);
            gap.start = comment.range.end;
            self.output.comment(comment.range, indent);
        }
        gap
    }

    fn blanks(&mut self, blanks: Range<usize>, wants_break: bool) {
        let breaks = match blanks.start == self.part.start {
            true => self.margin(blanks, self.source.line_index(self.part.start)),
            false => self.kept_breaks(blanks, wants_break),
        };
        self.output.line_breaks(breaks);
    }

    /// How many blank lines to keep at an edge of the part, where they start at `first_line`: one
    /// next to a separator, and none at either end of the file.
    fn margin(&self, blanks: Range<usize>, first_line: usize) -> usize {
        let written = self.source.line_index(blanks.end).saturating_sub(first_line);
        match written {
            0 => 0,
            _ if self.pins.touch(first_line..=first_line + written - 1) => written,
            _ => usize::from(first_line > 0 && blanks.end < self.source.text().len()),
        }
    }

    fn finish(&mut self) {
        let blanks = self.comments(self.gap(self.pieces.len()), 0);
        let open_lines = usize::from(self.output.column() > 0);
        let first_line = self.source.line_index(blanks.start) + open_lines;
        self.output.line_breaks(open_lines + self.margin(blanks, first_line));
    }
}
