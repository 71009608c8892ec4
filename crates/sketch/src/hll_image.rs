//! HLL sketches in the DataSketches serial form, which is also the way in to its estimators.

use datasketches::{
    common::NumStdDev,
    hll::{HllSketch, HllType, HllUnion},
};

use crate::{Hll, SketchError, hll::State};

const SERIAL_VERSION: u8 = 1;
const FAMILY: u8 = 7;
const EMPTY: u8 = 4;
const COMPACT: u8 = 8;
/// Tells readers to ignore the estimator that depends on the order of insertion.
const OUT_OF_ORDER: u8 = 16;
const HLL8: u8 = 2 << 2;
const LIST_MODE: u8 = 0;
const SET_MODE: u8 = 1;
const REGISTERS_MODE: u8 = 2;
const LONGEST_LIST: usize = 7;

impl Hll {
    pub fn estimate(&mut self) -> Result<f64, SketchError> {
        Ok(HllSketch::deserialize(&self.to_datasketches())?.composite_estimate())
    }

    /// The lower and upper bounds at 1, 2 or 3 standard deviations.
    pub fn bounds(&mut self, sigmas: u8) -> Result<(f64, f64), SketchError> {
        let sketch = HllSketch::deserialize(&self.to_datasketches())?;
        let sigmas = match sigmas {
            ..=1 => NumStdDev::One,
            2 => NumStdDev::Two,
            _ => NumStdDev::Three,
        };
        Ok((sketch.lower_bound(sigmas), sketch.upper_bound(sigmas)))
    }

    pub fn to_datasketches(&mut self) -> Vec<u8> {
        self.settle();
        let header = |words: u8, lg_array: u8, flags: u8, count: u8, mode: u8| {
            vec![words, SERIAL_VERSION, FAMILY, self.lg_k, lg_array, flags, count, HLL8 | mode]
        };
        match &self.state {
            State::Coupons(coupons) => {
                let count = coupons.len();
                let mut image = if count <= LONGEST_LIST {
                    let flags = if count == 0 { COMPACT | EMPTY } else { COMPACT };
                    header(2, 3, flags, count as u8, LIST_MODE)
                } else {
                    let slots = (count * 4).div_ceil(3).next_power_of_two().max(32);
                    let mut image = header(3, slots.ilog2() as u8, COMPACT, 0, SET_MODE);
                    image.extend((count as u32).to_le_bytes());
                    image
                };
                image.extend(coupons.iter().flat_map(|coupon| coupon.to_le_bytes()));
                image
            }
            State::Registers(registers) => {
                let mut counts = [0_u32; 64];
                registers.iter().for_each(|&rank| counts[usize::from(rank) % 64] += 1);
                let weight = |rank: usize| f64::from(counts[rank]) / (1_u64 << rank) as f64;
                let sums = [0.0, (0..32).map(weight).sum(), (32..64).map(weight).sum()];
                let mut image = header(10, 0, COMPACT | OUT_OF_ORDER, 0, REGISTERS_MODE);
                image.extend(sums.into_iter().flat_map(f64::to_le_bytes));
                image.extend([counts[0], 0].into_iter().flat_map(u32::to_le_bytes));
                image.extend_from_slice(registers);
                image
            }
        }
    }

    /// Reads a sketch of any mode and register width.
    pub fn from_datasketches(bytes: &[u8]) -> Result<Self, SketchError> {
        let sketch = HllSketch::deserialize(bytes)?;
        let lg_k = sketch.lg_config_k();
        let mut union = HllUnion::new(lg_k)?;
        union.update(&sketch);
        let image = union.serialize(HllType::Hll8);
        let body = &image[usize::from(image[0]) * 4..];
        Ok(match image[7] & 3 {
            REGISTERS_MODE => Self { lg_k, state: State::Registers(body.into()) },
            _ => Self::of_coupons(lg_k, body),
        })
    }
}
