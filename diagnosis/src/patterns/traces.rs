//! Which lines with no time of their own belong to the line before them: the stack traces of Java, Python, Go and
//! Node, and the body of a private key, which can only be redacted whole.

use super::{Level, bytes, words};

pub const TRACEBACK: &[u8] = b"Traceback (most recent call last)";
const GO_OPENINGS: [&[u8]; 3] = [b"panic: ", b"fatal error: ", b"goroutine "];
const GO_PARTS: [&[u8]; 4] = [b"goroutine ", b"created by ", b"[signal ", b"exit status "];
/// These begin with a space, and are no frames.
const PADDED_LEVELS: [&[u8]; 5] = [b" TRACE ", b" DEBUG ", b" INFO ", b" WARN ", b" ERROR "];
const PYTHON_LINKS: [&[u8]; 2] = [b"During handling of the above", b"The above exception was"];

/// What the lines of an entry so far lead one to expect.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum State {
    /// There has been one line.
    #[default]
    Head,
    Frames,
    /// Python names the exception after its frames.
    PythonFrames,
    /// Another traceback follows.
    PythonLink,
    Goroutines,
    Key,
}

pub enum Role {
    /// It begins another entry.
    Apart,
    Joins(State),
    /// It names the exception. The last such line of a trace is the nearest to the cause.
    Names,
}

/// What `line` is to the entry that it follows.
pub fn role(line: &[u8], entry: &[u8], state: State) -> Role {
    let starts_with_any = |openings: &[&[u8]]| openings.iter().any(|opening| line.starts_with(opening));
    let last_line = entry.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    let state = match state {
        _ if bytes::contains(last_line, b"-----END ") => State::Frames,
        _ if opens_a_key(last_line) => State::Key,
        State::Head if entry.starts_with(TRACEBACK) => State::PythonFrames,
        State::Head if GO_OPENINGS.iter().any(|opening| entry.starts_with(opening)) => State::Goroutines,
        state => state,
    };
    let follows_complaint = || state == State::Head && !opens_one(entry) && Level::of(entry) > Level::Routine;
    match (state, line.first()) {
        (State::Key, _) => Role::Joins(state),
        _ if starts_with_any(&PADDED_LEVELS) => Role::Apart,
        (State::Head, Some(b' ' | b'\t')) => Role::Joins(State::Frames),
        (_, None | Some(b' ' | b'\t' | b'}' | b']')) => Role::Joins(state),
        (State::PythonFrames, _) => Role::Names,
        (State::Goroutines, _) if starts_with_any(&GO_PARTS) || is_call(line) => Role::Joins(state),
        _ if line.starts_with(b"goroutine ") => Role::Joins(State::Goroutines),
        _ if line.starts_with(b"Caused by: ") => Role::Names,
        _ if starts_with_any(&PYTHON_LINKS) => Role::Joins(State::PythonLink),
        _ if line.starts_with(TRACEBACK) && (state == State::PythonLink || follows_complaint()) => {
            Role::Joins(State::PythonFrames)
        }
        _ if names_exception(line) && follows_complaint() => Role::Names,
        _ => Role::Apart,
    }
}

/// Whether a trace can begin with this line, with no line of the log's own before it.
pub fn opens_one(line: &[u8]) -> bool {
    let openings = [TRACEBACK, b"Exception in thread "].into_iter().chain(GO_OPENINGS);
    openings.into_iter().any(|opening| line.starts_with(opening)) || names_exception(line)
}

/// As `java.io.IOException: closed` or `TypeError: x is not a function` does.
pub fn names_exception(line: &[u8]) -> bool {
    let name = words::first(line);
    name.ends_with(b"Error") || name.ends_with(b"Exception")
}

/// A line that only speaks of a certificate's opening does not. With a private key's, there is no telling.
fn opens_a_key(line: &[u8]) -> bool {
    bytes::contains(line, b"-----BEGIN ") && (line.ends_with(b"-----") || bytes::contains(line, b"PRIVATE KEY"))
}

/// Whether it could be from the middle of a key.
pub fn may_be_of_a_key(line: &[u8]) -> bool {
    line.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/=".contains(byte)).any(|run| run.len() >= 60)
}

/// A frame of Go's, such as `main.(*Cart).Total(0x0)`.
fn is_call(line: &[u8]) -> bool {
    line.ends_with(b")") && line.iter().find(|byte| matches!(byte, b' ' | b'(')) == Some(&b'(')
}
