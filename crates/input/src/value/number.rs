//! Numbers, read only where no two different IDs could become the same one.

use super::Convention;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl Convention for DecimalMark {
    const BOTH: [Self; 2] = [Self::Point, Self::Comma];
}

impl DecimalMark {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Point => "point",
            Self::Comma => "comma",
        }
    }
}

impl std::str::FromStr for DecimalMark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("expected point or comma"),
        }
    }
}

/// Above this, a double no longer holds every integer.
const MAX_EXACT_DOUBLE: i128 = 1 << 53;

/// An integer of up to 64 bits and a sign, spelled the one usual way, or so with `.0` after it.
#[inline(always)]
pub fn integer(text: &str) -> Option<i128> {
    let bytes = text.as_bytes();
    let negative = bytes.first() == Some(&b'-');
    let bytes = &bytes[usize::from(negative)..];
    let mut value = 0u64;
    let mut length = 0;
    while let Some(eight) =
        bytes[length..].first_chunk().filter(|_| length < 16).and_then(eight_digits)
    {
        (value, length) = (value * 100_000_000 + eight, length + 8);
    }
    while let Some(digit @ 0..=9) = bytes.get(length).map(|byte| byte.wrapping_sub(b'0')) {
        value = match length {
            // Nineteen digits cannot overflow.
            0..19 => value * 10 + u64::from(digit),
            _ => value.checked_mul(10)?.checked_add(u64::from(digit))?,
        };
        length += 1;
    }
    if length == 0 || (bytes[0] == b'0' && (length > 1 || negative)) {
        return None;
    }
    if let [mark, zeros @ ..] = &bytes[length..] {
        let could_be_thousands = zeros.len() == 3 && length <= 3 && value != 0;
        let only_zeros = !zeros.is_empty() && zeros.iter().all(|&byte| byte == b'0');
        if !matches!(mark, b'.' | b',') || !only_zeros || could_be_thousands {
            return None;
        }
    }
    Some(if negative { -i128::from(value) } else { i128::from(value) })
}

/// The mark before the zeros, in text that [`integer`] accepts.
#[inline]
pub fn mark_of_integer(text: &str) -> Option<DecimalMark> {
    match text.bytes().rfind(|&byte| byte != b'0')? {
        b'.' => Some(DecimalMark::Point),
        b',' => Some(DecimalMark::Comma),
        _ => None,
    }
}

/// The value of `bytes` if all are digits, by adding up neighbours three times over.
#[inline(always)]
fn eight_digits(bytes: &[u8; 8]) -> Option<u64> {
    const ONES: u64 = u64::MAX / 255;
    let digits = u64::from_le_bytes(*bytes) ^ (ONES * 0x30);
    if (digits | digits.wrapping_add(ONES * 6)) & (ONES * 0xf0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

/// A value that is not finite, as programs print it.
pub fn non_finite(text: &str) -> Option<f64> {
    match text {
        "NaN" | "nan" => Some(f64::NAN),
        "inf" | "Inf" | "Infinity" => Some(f64::INFINITY),
        "-inf" | "-Inf" | "-Infinity" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

/// Whether `text` is like `1.23E+15`, which is what a spreadsheet leaves of a long number.
#[inline]
pub fn is_rounded(text: &str) -> bool {
    let [b'1'..=b'9', b'.' | b',' | b'E' | b'e', ..] = text.as_bytes() else { return false };
    DecimalMark::BOTH.into_iter().filter_map(|mark| Number::scan(text, mark)).any(|number| {
        let power = number.exponent.strip_prefix('+').and_then(|power| power.parse::<usize>().ok());
        // Spreadsheets write up to eleven digits in full.
        power.is_some_and(|power| match number.fraction.len() {
            0 => power >= 11,
            digits => power > digits,
        })
    })
}

/// Whether `text` is a number with a currency or a unit, such as `$2.55` or `12 kg`.
pub fn has_unit(text: &str) -> bool {
    let is_unit =
        |word: &str| word.len() <= 4 && word.bytes().all(|byte| byte.is_ascii_alphabetic());
    let amount =
        text.rsplit_once(' ').filter(|split| is_unit(split.1)).map_or(text, |split| split.0);
    let amount = amount.trim_matches(['$', '€', '£', '¥', '%', ' ']);
    amount != text && DecimalMark::BOTH.into_iter().any(|mark| Number::scan(amount, mark).is_some())
}

/// The parts of a measure.
#[derive(Clone, Copy, Debug)]
pub struct Number<'a> {
    negative: bool,
    plus: bool,
    /// Digits, and any separators between thousands.
    whole: &'a str,
    fraction: &'a str,
    /// With its sign, if it has one.
    exponent: &'a str,
}

impl<'a> Number<'a> {
    pub fn scan(text: &'a str, mark: DecimalMark) -> Option<Self> {
        let (mark, other_mark) = match mark {
            DecimalMark::Point => ('.', ','),
            DecimalMark::Comma => (',', '.'),
        };
        let (negative, plus) = (text.starts_with(['-', '\u{2212}']), text.starts_with('+'));
        let unsigned = text.strip_prefix(['-', '\u{2212}', '+']).unwrap_or(text);

        let (first, mut rest) = split_digits(unsigned);
        let separators = [other_mark, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];
        if let Some(separator) = rest.chars().next().filter(|c| separators.contains(c)) {
            if !(1..=3).contains(&first.len()) || first.starts_with('0') {
                return None;
            }
            while let Some((group, after)) = rest.strip_prefix(separator).map(split_digits) {
                rest = (group.len() == 3).then_some(after)?;
            }
        }
        let whole = &unsigned[..unsigned.len() - rest.len()];

        let (mut fraction, mut exponent) = ("", "");
        if let Some(after) = rest.strip_prefix(mark) {
            (fraction, rest) = Some(split_digits(after)).filter(|split| !split.0.is_empty())?;
        }
        if let Some(after) = rest.strip_prefix(['e', 'E']) {
            let (digits, end) = split_digits(after.strip_prefix(['+', '-']).unwrap_or(after));
            (exponent, rest) = (1..=3).contains(&digits.len()).then_some((after, end))?;
        }
        let has_digits = !whole.is_empty() || !fraction.is_empty();
        let padded = first.len() > 1 && first.starts_with('0');
        (rest.is_empty() && has_digits && !padded).then_some(Self {
            negative,
            plus,
            whole,
            fraction,
            exponent,
        })
    }

    /// Whether this is more likely a phone number or a code, as `+4930123` and `1e3` are.
    pub fn could_be_id(&self) -> bool {
        let unsigned_exponent = self.exponent.starts_with(|c: char| c.is_ascii_digit());
        let minus_zero = self.negative && self.whole == "0" && self.exponent.is_empty();
        self.fraction.is_empty() && (self.plus || unsigned_exponent || minus_zero)
    }

    /// The value times 10^`scale`, if that is an integer.
    pub fn scaled(&self, scale: i32) -> Option<i128> {
        let fraction = self.fraction.trim_end_matches('0');
        let digits = self.whole.bytes().chain(fraction.bytes()).filter(u8::is_ascii_digit);
        let mut value = 0i128;
        for digit in digits {
            value = value.checked_mul(10)?.checked_add(i128::from(digit - b'0'))?;
        }
        let exponent = if self.exponent.is_empty() { 0 } else { self.exponent.parse().ok()? };
        let shift: i32 = scale + exponent - i32::try_from(fraction.len()).ok()?;
        let power = 10i128.checked_pow(shift.unsigned_abs())?;
        let value = match shift {
            0.. => value.checked_mul(power)?,
            _ => (value % power == 0).then_some(value / power)?,
        };
        Some(if self.negative { -value } else { value })
    }

    /// The value, if it is an integer written out in full.
    pub fn whole(&self) -> Option<i64> {
        if !self.exponent.is_empty() || self.fraction.bytes().any(|digit| digit != b'0') {
            return None;
        }
        self.scaled(0)?.try_into().ok()
    }

    /// The nearest double, unless that would lose digits of an integer written out in full.
    pub fn real(&self) -> Option<f64> {
        let digits = || self.whole.bytes().chain(self.fraction.bytes()).filter(u8::is_ascii_digit);
        let size = if self.exponent.is_empty() && self.whole.len() + self.fraction.len() <= 15 {
            // Both operands are exact, so the quotient is correctly rounded.
            let mantissa = digits().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
            mantissa as f64 / 10u64.pow(self.fraction.len() as u32) as f64
        } else {
            let in_full = self.exponent.is_empty() && self.fraction.bytes().all(|d| d == b'0');
            if in_full && self.scaled(0)?.abs() > MAX_EXACT_DOUBLE {
                return None;
            }
            let exponent = self.exponent.parse().unwrap_or(0) - self.fraction.len() as i64;
            let digits: String = digits().map(char::from).collect();
            format!("{digits}e{exponent}").parse().ok().filter(|size: &f64| size.is_finite())?
        };
        Some(if self.negative { -size } else { size })
    }
}

pub(super) fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}
