//! How a number is written: `%u`, `%d`, `%x` or `%X`, perhaps with `0x` and leading zeros.

use std::fmt;

use num_bigint::{BigInt, Sign};

/// No number is wider than this, so that reading and multiplying stay cheap.
pub(super) const MOST_BITS: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
enum Conversion {
    #[default]
    Unsigned,
    Signed,
    LowerHex,
    UpperHex,
}

const CONVERSIONS: [(&str, Conversion); 4] = [
    ("u", Conversion::Unsigned),
    ("d", Conversion::Signed),
    ("x", Conversion::LowerHex),
    ("X", Conversion::UpperHex),
];

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(in crate::check) struct Format {
    conversion: Conversion,
    /// The fewest digits.
    precision: u8,
    has_0x: bool,
}

impl Format {
    /// Parses `%#.8x`, and also says whether it has the letter. Without one it is unsigned.
    pub(super) fn parse(text: &str) -> Result<(Self, bool), String> {
        let unknown = || format!("`{text}` is not a format, such as `%u`, `%d`, `%.8X` or `%#x`");
        let rest = text.strip_prefix('%').ok_or_else(unknown)?;
        let (has_0x, rest) = rest.strip_prefix('#').map_or((false, rest), |rest| (true, rest));
        let (precision, letter) = match rest.strip_prefix('.') {
            Some(rest) => {
                let letter = rest.trim_start_matches(|c: char| c.is_ascii_digit());
                let precision = rest[..rest.len() - letter.len()].parse();
                (precision.map_err(|_| "a precision is a number from 0 to 255")?, letter)
            }
            None => (0, rest),
        };
        let conversion = match CONVERSIONS.iter().find(|(name, _)| *name == letter) {
            Some(&(_, conversion)) => conversion,
            None if letter.is_empty() => Conversion::default(),
            None => return Err(unknown()),
        };
        let format = Self { conversion, precision, has_0x };
        if has_0x && format.radix() != 16 {
            return Err("only `%x` and `%X` take a `#`".into());
        }
        Ok((format, !letter.is_empty()))
    }

    fn radix(self) -> u32 {
        match self.conversion {
            Conversion::Unsigned | Conversion::Signed => 10,
            Conversion::LowerHex | Conversion::UpperHex => 16,
        }
    }

    fn prefix(self) -> &'static str {
        if self.has_0x { "0x" } else { "" }
    }

    /// The regex for any number in this format.
    pub fn regex(self) -> String {
        let (sign, letters) = match self.conversion {
            Conversion::Unsigned => ("", ""),
            Conversion::Signed => ("-?", ""),
            Conversion::LowerHex => ("", "a-f"),
            Conversion::UpperHex => ("", "A-F"),
        };
        let (prefix, digit) = (self.prefix(), format!("[0-9{letters}]"));
        match self.precision {
            0 => format!("{sign}{prefix}{digit}+"),
            fewest => format!("{sign}{prefix}([1-9{letters}]{digit}*)?{digit}{{{fewest}}}"),
        }
    }

    pub fn write(self, number: &BigInt) -> Result<String, String> {
        let sign = match number.sign() {
            Sign::Minus if self.conversion == Conversion::Signed => "-",
            Sign::Minus => return Err(format!("`{self}` cannot show {number}; write `%d`")),
            Sign::NoSign | Sign::Plus => "",
        };
        let mut digits = number.magnitude().to_str_radix(self.radix());
        if self.conversion == Conversion::UpperHex {
            digits.make_ascii_uppercase();
        }
        Ok(format!("{sign}{}{digits:0>1$}", self.prefix(), self.precision.into()))
    }

    /// The number in a text that [`Self::regex`] matched.
    pub fn read(self, text: &[u8]) -> Result<BigInt, String> {
        read_digits(&text[self.prefix().len()..], self.radix())
    }
}

pub(super) fn read_digits(digits: &[u8], radix: u32) -> Result<BigInt, String> {
    if digits.len() > MOST_BITS / 4 {
        return Err(format!("a number has more than {} digits", MOST_BITS / 4));
    }
    BigInt::parse_bytes(digits, radix)
        .ok_or_else(|| format!("`{}` is not a number in base {radix}", digits.escape_ascii()))
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.has_0x { "%#" } else { "%" })?;
        if self.precision > 0 {
            write!(f, ".{}", self.precision)?;
        }
        let named = CONVERSIONS.iter().find(|(_, conversion)| *conversion == self.conversion);
        f.write_str(named.map_or("", |(letter, _)| letter))
    }
}
