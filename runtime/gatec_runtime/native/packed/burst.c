/* Many cycles of a few chips, one for each data set. engines/packed/ fills in the structures. */
#include "burst.h"

static void apply_inputs(const struct burst *burst, struct chip *chip, int64_t dataset, int64_t cycle) {
    for (const struct port *port = burst->inputs; port < burst->inputs + burst->input_count; port++) {
        uint64_t *to = chip->inputs + port->word;
        if (port->data) {
            if (port->cycle_stride || !cycle)
                copy_value(to, port->data + dataset * port->dataset_stride + cycle * port->cycle_stride, port->bytes);
            continue;
        }
        uint64_t number = burst->first_dataset + dataset;
        uint64_t counter = mix(port->key + GOLDEN * (burst->first_cycle + cycle + 1)) + GOLDEN * (number / 64 + 1);
        if (port->width == 1) {
            *to = mix(counter) >> number % 64 & 1;
            continue;
        }
        for (int64_t left = port->width; left > 0; left -= 64, counter += GOLDEN << 38)
            *to++ = chip->target->random_bits(counter, number % 64, left < 64 ? left : 64);
        if (port->width % 64) to[-1] &= (1ull << port->width % 64) - 1;
    }
}

static void copy_outputs(const struct port *ports, int64_t count, const struct chip *chip, int64_t dataset, int64_t cycle) {
    for (const struct port *port = ports; port < ports + count; port++)
        copy_value(port->data + dataset * port->dataset_stride + cycle * port->cycle_stride, chip->outputs + port->word, port->bytes);
}

/* Signals to send are outputs, and those received are inputs. What follows from later ones is simply settled again. */
static int exchange_signals(const struct burst *burst, const struct exchange *exchange) {
    uint64_t *mailbox = burst->link->open(burst->link, exchange->number);
    int64_t words = units(burst->datasets, 64);
    if (!mailbox && exchange->send_count + exchange->receive_count) return 1;
    if (exchange->send_count) memset(mailbox + exchange->first_row * words, 0, 8 * words * exchange->send_count);
    for (int64_t dataset = 0; dataset < burst->datasets && exchange->send_count; dataset++) {
        struct chip *chip = burst->chips[dataset];
        chip->target->settle(chip);
        for (int64_t i = 0; i < exchange->send_count; i++)
            mailbox[(exchange->first_row + i) * words + dataset / 64] |= (chip->outputs[exchange->send_word + i / 64] >> i % 64 & 1) << dataset % 64;
    }
    if (burst->link->meet(burst->link, exchange->number)) return 1;
    for (int64_t dataset = 0; dataset < burst->datasets; dataset++) {
        uint64_t *to = burst->chips[dataset]->inputs + exchange->receive_word;
        memset(to, 0, 8 * units(exchange->receive_count, 64));
        for (int64_t i = 0; i < exchange->receive_count; i++)
            to[i / 64] |= (mailbox[exchange->receive_rows[i] * words + dataset / 64] >> dataset % 64 & 1) << i % 64;
    }
    return 0;
}

static void note_ending(const struct burst *burst, const struct chip *chip, int64_t dataset, int64_t cycle) {
    const struct ending *ending = burst->ending;
    const uint64_t *rows = ending->row_words ? chip->memories[ending->memory] + ending->first_words[dataset] : NULL;
    uint64_t ends = 0;
    for (int64_t i = 0; i < ending->port_words; i++) ends |= chip->outputs[ending->port_word + i];
    for (int64_t i = 0; i < ending->row_words; i++) ends |= rows[i] & ending->mask[dataset * ending->row_words + i];
    if (!ends) return;
    ending->running[dataset] = 0;
    ending->cycle[dataset] = burst->first_cycle + cycle;
    copy_outputs(ending->kept, ending->kept_count, chip, dataset, 0);
    if (rows) memcpy(ending->rows + dataset * ending->row_words, rows, 8 * ending->row_words);
}

static void record_state(const struct history *history, struct chip *chip, int64_t dataset, int64_t cycle) {
    dataset -= history->first_dataset;
    if (dataset < 0 || dataset >= history->datasets) return;
    uint64_t *row = history->state + (cycle * history->datasets + dataset) * units(history->slot_count, 64);
    for (int64_t start = 0; start < history->slot_count; start += 64) {
        uint64_t bits = 0;
        for (int64_t i = history->slot_count - start < 64 ? history->slot_count - start : 64; i--;)
            bits = 2 * bits + slot_value(chip, history->slots[start + i]);
        *row++ = bits;
    }
    chip->log = &history->logs[dataset];
    chip->log->cycle = cycle;
}

static void finish_cycle(const struct burst *burst, int64_t dataset, int64_t cycle) {
    struct chip *chip = burst->chips[dataset];
    chip->target->settle(chip);
    copy_outputs(burst->outputs, burst->output_count, chip, dataset, cycle);
    if (!burst->commit) return;
    if (burst->ending && burst->ending->running[dataset]) note_ending(burst, chip, dataset, cycle);
    if (burst->history) record_state(burst->history, chip, dataset, cycle);
    commit_cycle(chip);
    if (burst->history) chip->log = NULL;
}

static int64_t run_together(const struct burst *burst, int64_t start, int64_t stop) {
    int64_t cycle = 0;
    for (; cycle < burst->cycles; cycle++) {
        if (burst->ending && burst->ending->may_stop && !burst->ending->running[start]) break;
        for (int64_t dataset = start; dataset < stop; dataset++) apply_inputs(burst, burst->chips[dataset], dataset, cycle);
        for (int64_t i = 0; i < burst->exchange_count; i++)
            if (exchange_signals(burst, &burst->exchanges[i])) return cycle;
        for (int64_t dataset = start; dataset < stop; dataset++) finish_cycle(burst, dataset, cycle);
    }
    for (int64_t dataset = start; dataset < stop; dataset++) {
        burst->cycles_run[dataset] = cycle;
        for (int64_t later = cycle; burst->history && later <= burst->cycles; later++)
            record_state(burst->history, burst->chips[dataset], dataset, later);
        burst->chips[dataset]->log = NULL;
    }
    return burst->cycles;
}

/* Gives the number of cycles done, which is short of the burst's if an exchange failed. */
int64_t gatec_run(const struct burst *burst) {
    if (burst->exchange_count) return run_together(burst, 0, burst->datasets);
    for (int64_t dataset = 0; dataset < burst->datasets; dataset++) run_together(burst, dataset, dataset + 1);
    return burst->cycles;
}
