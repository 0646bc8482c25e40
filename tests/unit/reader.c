#include <unistd.h>

#include "recording.h"

static struct tickprof_reader *open_all(const struct recording *recordings, size_t count)
{
	struct tickprof_reader *reader;
	const char *paths[4];

	for (size_t at = 0; at < count; at++)
		paths[at] = recordings[at].path;
	assert_int_equal(tickprof_reader_open(paths, count, NULL, &reader), 0);
	return reader;
}

static const struct tickprof_record *next_sample(struct tickprof_reader *reader)
{
	const struct tickprof_record *record;
	int result;

	while ((result = tickprof_reader_next(reader, &record)) == 1) {
		if (record->type == TICKPROF_RECORD_SAMPLE)
			return record;
	}
	assert_int_equal(result, 0);
	return NULL;
}

/* Returns how many samples there were, all of which must match the recording from `first` on. */
static size_t match_rest(struct tickprof_reader *reader, const struct recording *recording,
			 size_t first)
{
	const struct tickprof_record *record;
	size_t at = first;

	for (; (record = next_sample(reader)); at++) {
		struct told_sample found = tell_sample(record);

		assert_true(at < recording->count);
		assert_memory_equal(&found, &recording->samples[at], sizeof found);
	}
	return at - first;
}

TEST(what_is_written_is_what_is_read)
{
	for (uint64_t seed = 0; seed < 12; seed++) {
		struct recording recording;
		struct tickprof_reader *reader;

		/* The large windows overflow a chunk, and the tables. */
		recording_make(&recording, seed, seed % 6 ? 30 : 3, seed % 6 ? 100 : 25000);
		reader = open_all(&recording, 1);
		assert_int_equal(match_rest(reader, &recording, 0), recording.count);
		assert_int_equal(tickprof_reader_summary_get(reader)->warnings, 0);
		tickprof_reader_close(reader);
		recording_remove(&recording);
	}
}

TEST(any_prefix_of_a_file_decodes_to_a_prefix)
{
	struct recording recording;
	size_t previous;

	recording_make(&recording, 1, 8, 10);
	previous = recording.count;
	for (size_t size = recording.size; size-- > 0;) {
		struct tickprof_reader *reader;
		size_t count;

		assert_int_equal(truncate(recording.path, (off_t)size), 0);
		reader = open_all(&recording, 1);
		count = match_rest(reader, &recording, 0);
		/* A chunk is lost exactly when the cut enters it, which is never silent. */
		assert_true(count == previous || count + 10 == previous);
		if (count != previous)
			assert_int_equal(tickprof_reader_summary_get(reader)->warnings, 1);
		previous = count;
		tickprof_reader_close(reader);
	}
	assert_int_equal(previous, 0);
	recording_remove(&recording);
}

TEST(files_are_merged_in_time_order)
{
	const struct tickprof_record *record;
	struct recording recordings[3];
	struct tickprof_reader *reader;
	uint64_t previous_ns = 0;
	uint64_t digests = 0;

	for (size_t file = 0; file < TKP_COUNT(recordings); file++) {
		recording_make(&recordings[file], file, 20, 50);
		for (size_t at = 0; at < recordings[file].count; at++)
			digests += recordings[file].samples[at].digest;
	}
	reader = open_all(recordings, TKP_COUNT(recordings));
	while ((record = next_sample(reader))) {
		assert_true(record->time_ns >= previous_ns);
		previous_ns = record->time_ns;
		digests -= tell_sample(record).digest;
	}
	assert_int_equal(digests, 0);
	tickprof_reader_close(reader);
	for (size_t file = 0; file < TKP_COUNT(recordings); file++)
		recording_remove(&recordings[file]);
}

TEST(a_position_resumes_in_another_reader)
{
	struct tickprof_position position;
	struct tickprof_reader *reader;
	struct tickprof_reader *other;
	struct recording recording;

	recording_make(&recording, 3, 10, 20);
	reader = open_all(&recording, 1);
	other = open_all(&recording, 1);
	for (size_t taken = 0; taken <= recording.count; taken++) {
		tickprof_reader_tell(reader, &position);
		assert_int_equal(tickprof_reader_resume(other, &position), 0);
		assert_int_equal(match_rest(other, &recording, taken), recording.count - taken);
		next_sample(reader);
	}
	position.opaque[0]++;
	assert_int_equal(tickprof_reader_resume(other, &position), -EINVAL);
	tickprof_reader_close(reader);
	tickprof_reader_close(other);
	recording_remove(&recording);
}

TEST(seeking_leaves_earlier_samples_compressed)
{
	const struct tickprof_reader_summary *summary;
	struct tickprof_reader *reader;
	struct recording recording;
	uint64_t time_ns = 0;
	uint64_t whole;
	size_t target;

	recording_make(&recording, 4, 40, 100);
	target = recording.count - 150;
	while (recording.samples[target].monotonic_ns == recording.samples[target - 1].monotonic_ns)
		target++;
	reader = open_all(&recording, 1);
	summary = tickprof_reader_summary_get(reader);
	for (size_t at = 0; at <= target; at++)
		time_ns = next_sample(reader)->time_ns;
	whole = summary->sample_bytes_inflated;
	assert_int_equal(tickprof_reader_seek(reader, time_ns), 0);
	assert_int_equal(match_rest(reader, &recording, target), recording.count - target);
	assert_true(summary->sample_bytes_inflated - whole < whole / 10);
	tickprof_reader_close(reader);
	recording_remove(&recording);
}

static int stop_at_seventh_sample(void *seen, const struct tickprof_record *record)
{
	return record->sample && ++*(int *)seen == 7 ? 42 : 0;
}

TEST(a_visitor_can_stop_and_the_cursor_goes_on)
{
	struct tickprof_reader *reader;
	struct recording recording;
	int seen = 0;

	recording_make(&recording, 5, 4, 5);
	reader = open_all(&recording, 1);
	assert_int_equal(tickprof_reader_each(reader, stop_at_seventh_sample, &seen), 42);
	assert_int_equal(match_rest(reader, &recording, 7), 13);
	assert_int_equal(tickprof_reader_each(reader, stop_at_seventh_sample, &seen), 0);
	tickprof_reader_close(reader);
	recording_remove(&recording);
}
