//! Text from a pipe, whose reads may end in the middle of a character.

pub struct Utf8Stream(encoding_rs::Decoder);

impl Default for Utf8Stream {
    fn default() -> Self {
        Self(encoding_rs::UTF_8.new_decoder_without_bom_handling())
    }
}

impl Utf8Stream {
    /// Half a character waits for its other half, unless `is_end`. The stream can go on after an end.
    pub fn decode(&mut self, bytes: &[u8], is_end: bool) -> String {
        let mut text = String::with_capacity(self.0.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        // With that capacity, all of the input is consumed.
        let _ = self.0.decode_to_string(bytes, &mut text, is_end);
        if is_end {
            *self = Self::default();
        }
        text
    }
}
