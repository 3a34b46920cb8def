//! Finds the time at which a line was written.

use std::ops::Range;

use super::{Millis, bytes, fields};

const MINUTE: Millis = 60_000;
const DAY: Millis = 24 * 60 * MINUTE;
const MONTHS: [&[u8; 3]; 12] =
    [b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec"];
/// How far into a plain line a time in brackets may stand. An access log has the client's address and name first.
const MAX_PREFIX: usize = 100;

/// What a line may leave unsaid about its time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Calendar {
    /// A date with no year is taken to be the latest that is not well after this.
    pub now: Millis,
    /// How far ahead of UTC a time with no zone is.
    pub offset: Millis,
}

#[derive(Clone, Debug)]
pub struct Stamp {
    pub at: Millis,
    /// Where it stands in the line.
    pub place: Range<usize>,
}

impl Calendar {
    /// A time further into a plain line is part of the message, such as when a certificate expired.
    pub(super) fn find(&self, line: &[u8]) -> Option<Stamp> {
        let named = |is_named: fn(&[u8]) -> bool| {
            let mut times = fields::all(line).filter(|(name, _)| is_named(name));
            times.find_map(|(_, start)| self.read(line, start, Text::any_form))
        };
        let in_field = || named(fields::names_own_time).or_else(|| named(fields::names_time));
        match line.first()? {
            // Some loggers begin every line with one space.
            b' ' => self.read(line, 1, Text::year_first),
            b'\t' => None,
            b'{' => in_field(),
            _ => self
                .read(line, 0, Text::any_form)
                .or_else(|| self.read(line, 1, Text::klog).filter(|_| b"IWEF".contains(&line[0])))
                .or_else(|| self.after_prefix(line))
                .or_else(in_field),
        }
    }

    /// In brackets, after syslog's priority, or after one word such as the level.
    fn after_prefix(&self, line: &[u8]) -> Option<Stamp> {
        let prefix = &line[..line.len().min(MAX_PREFIX)];
        let after = |byte| bytes::find(prefix, byte).map(|position| position + 1);
        let second_word = || after(b' ').map(|start| line.len() - line[start..].trim_ascii_start().len());
        let read = |start: Option<usize>| self.read(line, start?, Text::written);
        read(after(b'[')).or_else(|| read(second_word())).or_else(|| read(after(b'>').filter(|_| line[0] == b'<')))
    }

    #[inline]
    fn read<'a>(
        &self,
        line: &'a [u8],
        start: usize,
        form: impl Fn(&mut Text<'a>, &Self) -> Option<Millis>,
    ) -> Option<Stamp> {
        let mut text = Text(line.get(start..)?);
        let at = form(&mut text, self)?;
        Some(Stamp { at, place: start..line.len() - text.0.len() })
    }

    fn in_latest_year(&self, month: i64, day: i64, time: Millis) -> Option<Millis> {
        // The estimate of the year can be one out near its turn, which the three tries allow for.
        let year = 1970 + self.now / (DAY * 146_097 / 400);
        let tries = [year + 1, year, year - 1].into_iter().filter_map(|year| midnight(year, month, day));
        tries.map(|date| date + time - self.offset).find(|at| *at <= self.now + 2 * DAY)
    }
}

/// The part of a line that has not been read yet.
struct Text<'a>(&'a [u8]);

impl Text<'_> {
    fn any_form(&mut self, calendar: &Calendar) -> Option<Millis> {
        let whole = self.0;
        self.written(calendar).or_else(|| {
            self.0 = whole;
            self.epoch()
        })
    }

    fn written(&mut self, calendar: &Calendar) -> Option<Millis> {
        match self.0 {
            [b'0'..=b'9', _, _, _, b'-' | b'/', ..] => self.year_first(calendar),
            [b'0'..=b'9', _, b'/' | b'-' | b' ', ..] => self.day_first(calendar),
            [b'A'..=b'Z', _, _, b' ', b'A'..=b'Z', ..] => self.weekday_first(calendar),
            [b'A'..=b'Z', _, _, b' ', ..] => self.syslog(calendar),
            _ => None,
        }
    }

    /// `2026-03-02T10:00:00.123Z`, `2026-03-02 10:00:00,123` or `2026/03/02 10:00:00`.
    fn year_first(&mut self, calendar: &Calendar) -> Option<Millis> {
        let year = self.number(4)?;
        let month = self.skip(b"-/")?.number(2)?;
        let day = self.skip(b"-/")?.number(2)?;
        let time = self.skip(b"T _")?.time_of_day()?;
        Some(midnight(year, month, day)? + time - self.zone(calendar))
    }

    /// `02/Mar/2026:10:00:00 +0000`, as in an access log, or `02-Mar-2026 10:00:00.123`.
    fn day_first(&mut self, calendar: &Calendar) -> Option<Millis> {
        let day = self.number(2)?;
        let month = self.skip(b"/- ")?.month()?;
        let year = self.skip(b"/- ")?.number(4)?;
        let time = self.skip(b": ")?.time_of_day()?;
        Some(midnight(year, month, day)? + time - self.zone(calendar))
    }

    /// `Mon Mar 02 10:00:00.123456 2026`, as in Apache's error log.
    fn weekday_first(&mut self, calendar: &Calendar) -> Option<Millis> {
        self.0 = &self.0[4..];
        let (month, day, time) = self.without_year()?;
        let year = self.skip(b" ")?.number(4)?;
        Some(midnight(year, month, day)? + time - calendar.offset)
    }

    /// `Mar  2 10:00:00`.
    fn syslog(&mut self, calendar: &Calendar) -> Option<Millis> {
        let (month, day, time) = self.without_year()?;
        calendar.in_latest_year(month, day, time)
    }

    fn without_year(&mut self) -> Option<(i64, i64, Millis)> {
        let month = self.month()?;
        self.0 = self.0.trim_ascii_start();
        let day = self.number(2).or_else(|| self.number(1))?;
        Some((month, day, self.skip(b" ")?.time_of_day()?))
    }

    /// `0302 10:00:00.123456`, which follows the letter of the level.
    fn klog(&mut self, calendar: &Calendar) -> Option<Millis> {
        let month = self.number(2)?;
        let day = self.number(2)?;
        calendar.in_latest_year(month, day, self.skip(b" ")?.time_of_day()?)
    }

    /// Seconds, or their thousandths, millionths or billionths. The first digit keeps it between 2001 and 2065.
    fn epoch(&mut self) -> Option<Millis> {
        let digits = self.digits();
        if !matches!((digits, self.0.first()?), (10 | 13 | 16 | 19, b'1' | b'2')) {
            return None;
        }
        let seconds = self.number(10)?;
        if digits == 10 {
            self.skip(b".");
        }
        Some(seconds * 1_000 + self.thousandths())
    }

    fn time_of_day(&mut self) -> Option<Millis> {
        let hour = self.number(2).filter(|hour| *hour < 24)?;
        let minute = self.skip(b":")?.number(2).filter(|minute| *minute < 60)?;
        let second = self.skip(b":")?.number(2).filter(|second| *second <= 60)?;
        let fraction = match self.0 {
            [b'.' | b',', b'0'..=b'9', ..] => self.skip(b".,")?.thousandths(),
            _ => 0,
        };
        Some((hour * 60 + minute) * MINUTE + second * 1_000 + fraction)
    }

    /// Reads all the digits of a fraction.
    fn thousandths(&mut self) -> Millis {
        let (fraction, rest) = self.0.split_at(self.digits());
        self.0 = rest;
        fraction.iter().zip([100, 10, 1]).map(|(digit, worth)| Millis::from(digit - b'0') * worth).sum()
    }

    /// How far ahead of UTC the time was.
    fn zone(&mut self, calendar: &Calendar) -> Millis {
        if let [b'Z', rest @ ..] | [b' ', b'U', b'T', b'C', rest @ ..] | [b' ', b'G', b'M', b'T', rest @ ..] = self.0 {
            self.0 = rest;
            return 0;
        }
        let mut rest = Text(self.0);
        let Some(offset) = rest.offset() else { return calendar.offset };
        self.0 = rest.0;
        offset
    }

    fn offset(&mut self) -> Option<Millis> {
        self.skip(b" ");
        let sign = if self.0.starts_with(b"-") { -1 } else { 1 };
        let hours = self.skip(b"+-")?.number(2).filter(|hours| *hours <= 14)?;
        self.skip(b":");
        Some(sign * (hours * 60 + self.number(2).unwrap_or(0)) * MINUTE)
    }

    fn month(&mut self) -> Option<i64> {
        let (name, rest) = self.0.split_first_chunk::<3>()?;
        self.0 = rest;
        MONTHS.iter().position(|month| *month == name).map(|index| index as i64 + 1)
    }

    fn digits(&self) -> usize {
        self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    #[inline]
    fn number(&mut self, digits: usize) -> Option<i64> {
        let (number, rest) = self.0.split_at_checked(digits)?;
        let value = number
            .iter()
            .try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0')))?;
        self.0 = rest;
        Some(value)
    }

    /// Passes one byte, if it is one of these.
    #[inline]
    fn skip<const N: usize>(&mut self, allowed: &[u8; N]) -> Option<&mut Self> {
        let (first, rest) = self.0.split_first()?;
        allowed.iter().find(|byte| *byte == first)?;
        self.0 = rest;
        Some(self)
    }
}

/// The start of a day in UTC.
fn midnight(year: i64, month: i64, day: i64) -> Option<Millis> {
    const DAYS_UP_TO_1970: i64 = 719_469;
    if !(1..=12).contains(&month) || !(1..=31).contains(&day) {
        return None;
    }
    // A year that is counted from March ends with its leap day, and its months repeat every 153 days.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    Some((days - DAYS_UP_TO_1970) * DAY)
}
