//! The matrix operations under a network's passes. Each row's sum must not depend on the rows
//! beside it, and layers are small: on Zen 5, a batch's products take 1.1 to 1.4 times as long in
//! faer 0.24 and 1.1 to 3.5 times in gemm 0.19, for networks from 32 units to 4×200.

use super::real::{OverLanes, Real};

/// Rows of the right-hand matrix are padded to a multiple of every vector's width.
pub const PAD: usize = 16;

/// How a product is written to `out`.
#[derive(Clone, Copy)]
pub enum Output<'a, S> {
    Replace,
    /// `out` becomes the product plus this row.
    PlusBias(&'a [S]),
    Add,
    Multiply,
}

/// How far apart a matrix's rows are, and its columns.
#[derive(Clone, Copy)]
pub struct Strides {
    pub down: usize,
    pub across: usize,
}

/// out[m][n] ← Σₖ left[m][k] · right[k][n].
pub struct Product<'a, S> {
    pub rows: usize,
    pub depth: usize,
    /// Of `right` and `out`; a multiple of `PAD`.
    pub columns: usize,
    pub left: &'a [S],
    pub left_strides: Strides,
    pub right: &'a [S],
    pub out: &'a mut [S],
    pub output: Output<'a, S>,
}

impl<S: Copy> OverLanes<S> for Product<'_, S> {
    #[inline(always)]
    fn run<V: Real<Scalar = S>>(mut self, like: V) {
        if self.rows == 0 || self.depth == 0 {
            return;
        }
        let Strides { down, across } = self.left_strides;
        assert!((self.rows - 1) * down + (self.depth - 1) * across < self.left.len());
        let mut column = 0;
        while column + 2 * V::LANES <= self.columns {
            self.panel::<V, 2>(like, column);
            column += 2 * V::LANES;
        }
        if column < self.columns {
            self.panel::<V, 1>(like, column);
        }
    }
}

impl<S: Copy> Product<'_, S> {
    /// Six rows of two vectors, with their operands, fill AVX2's sixteen registers.
    #[inline(always)]
    fn panel<V: Real<Scalar = S>, const WIDE: usize>(&mut self, like: V, column: usize) {
        let mut row = 0;
        while row < self.rows {
            row += match self.rows - row {
                1 => self.tile::<V, 1, WIDE>(like, row, column),
                2 => self.tile::<V, 2, WIDE>(like, row, column),
                3 => self.tile::<V, 3, WIDE>(like, row, column),
                // Fewer than four rows would wait on their own sums.
                4 | 7 | 8 => self.tile::<V, 4, WIDE>(like, row, column),
                5 | 9 | 13 => self.tile::<V, 5, WIDE>(like, row, column),
                _ => self.tile::<V, 6, WIDE>(like, row, column),
            };
        }
    }

    #[inline(always)]
    fn tile<V: Real<Scalar = S>, const TALL: usize, const WIDE: usize>(
        &mut self,
        like: V,
        row: usize,
        column: usize,
    ) -> usize {
        let Strides { down, across } = self.left_strides;
        let mut sums = [[like.zero(); WIDE]; TALL];
        let mut first = row * down;
        for right in self.right[..self.depth * self.columns].chunks_exact(self.columns) {
            let right = &right[column..][..WIDE * V::LANES];
            let mut vectors = [like; WIDE];
            for (n, vector) in vectors.iter_mut().enumerate() {
                *vector = like.load(&right[n * V::LANES..]);
            }
            for (m, sums) in sums.iter_mut().enumerate() {
                // SAFETY: `run` checked the index of the last row and the last column.
                let left = like.splat(unsafe { *self.left.get_unchecked(first + m * down) });
                for (sum, vector) in sums.iter_mut().zip(vectors) {
                    *sum = vector.mul_add(left, *sum);
                }
            }
            first += across;
        }
        for (m, sums) in sums.into_iter().enumerate() {
            let out = &mut self.out[(row + m) * self.columns + column..][..WIDE * V::LANES];
            for (n, (sum, out)) in sums.into_iter().zip(out.chunks_exact_mut(V::LANES)).enumerate()
            {
                match self.output {
                    Output::Replace => sum.store(out),
                    Output::PlusBias(bias) => {
                        (sum + like.load(&bias[column + n * V::LANES..])).store(out)
                    }
                    Output::Add => (sum + like.load(out)).store(out),
                    Output::Multiply => (sum * like.load(out)).store(out),
                }
            }
        }
        TALL
    }
}

/// Adds each row of `matrix` to `sum`, which is a multiple of `PAD` long.
pub struct AddRows<'a, S> {
    pub matrix: &'a [S],
    pub sum: &'a mut [S],
}

impl<S> OverLanes<S> for AddRows<'_, S> {
    #[inline(always)]
    fn run<V: Real<Scalar = S>>(self, like: V) {
        for column in (0..self.sum.len()).step_by(V::LANES) {
            let mut total = like.load(&self.sum[column..]);
            for row in self.matrix.chunks_exact(self.sum.len()) {
                total = total + like.load(&row[column..]);
            }
            total.store(&mut self.sum[column..]);
        }
    }
}

/// out[n][m] ← matrix[m][n], with `out`'s rows padded by zeros.
pub struct Transpose<'a, S> {
    pub matrix: &'a [S],
    /// The length of the matrix's rows, and so the number of `out`'s; a multiple of `PAD`.
    pub columns: usize,
    pub out: &'a mut [S],
}

impl<S> OverLanes<S> for Transpose<'_, S> {
    #[inline(always)]
    fn run<V: Real<Scalar = S>>(self, like: V) {
        let rows = self.matrix.len() / self.columns;
        let padded = self.out.len() / self.columns;
        for column in (0..self.columns).step_by(V::LANES) {
            for row in (0..padded).step_by(V::LANES) {
                let mut square = [like.zero(); PAD];
                assert!(column + V::LANES <= self.columns && row + V::LANES <= padded);
                for (m, vector) in square.iter_mut().enumerate().take(V::LANES) {
                    if row + m < rows {
                        let first = (row + m) * self.columns + column;
                        // SAFETY: the row is among the matrix's, and the assertion covers the columns.
                        *vector = like
                            .load(unsafe { self.matrix.get_unchecked(first..first + V::LANES) });
                    }
                }
                let square = riffle(riffle(riffle(riffle(square, 2), 4), 8), 16);
                for (n, vector) in square.iter().enumerate().take(V::LANES) {
                    let first = (column + n) * padded + row;
                    // SAFETY: `out` has `columns` rows of `padded`, and the assertion covers both.
                    vector.store(unsafe { self.out.get_unchecked_mut(first..first + V::LANES) });
                }
            }
        }
    }
}

/// Rotates the bits of each value's row and column by one, if vectors have at least `lanes` lanes.
#[inline(always)]
fn riffle<V: Real>(square: [V; PAD], lanes: usize) -> [V; PAD] {
    let mut after = square;
    if V::LANES >= lanes {
        for m in 0..V::LANES / 2 {
            (after[2 * m], after[2 * m + 1]) = square[m].interleave(square[m + V::LANES / 2]);
        }
    }
    after
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::math::lanes::Lanes;

    #[test]
    fn a_transpose_is_right_at_every_width_of_vector() {
        let mut levels = vec![Level::new(), Level::baseline()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(Level::new().as_avx2().map(Level::Avx2));
        let matrix: Vec<f32> = (1..=21 * 48).map(|value| value as f32).collect();
        let cell = |at: usize| matrix.get(at % 32 * 48 + at / 32).copied().unwrap_or(0.0);
        for level in levels {
            let mut out = vec![f32::NAN; 48 * 32];
            let work = Transpose { matrix: &matrix, columns: 48, out: &mut out };
            dispatch!(level, simd => work.run(Lanes::<_, 1>::new(simd)));
            assert_eq!(out, (0..48 * 32).map(cell).collect::<Vec<_>>());
        }
    }
}
