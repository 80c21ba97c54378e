// Usage: harness INPUTS OUTPUTS SECONDS. Runs the cycles of INPUTS and writes their OUTPUTS, both as raw vectors.
// Then it goes round the same inputs for SECONDS, and prints the cycles a second.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "Vwrapper.h"

int main(int, char **arguments) {
    Vwrapper chip;
    std::vector<std::remove_reference_t<decltype(chip.inputs)>> inputs;
    FILE *file = fopen(arguments[1], "rb");
    for (decltype(inputs)::value_type row; fread(&row, sizeof row, 1, file);) inputs.push_back(row);
    std::vector<std::remove_reference_t<decltype(chip.outputs)>> outputs(inputs.size());

    auto run = [&] {
        for (size_t cycle = 0; cycle < inputs.size(); cycle++) {
            chip.clock = 0;
            chip.inputs = inputs[cycle];
            chip.eval();
            outputs[cycle] = chip.outputs;
            chip.clock = 1;
            chip.eval();
        }
    };
    run();
    file = fopen(arguments[2], "wb");
    fwrite(outputs.data(), sizeof outputs[0], outputs.size(), file);
    fclose(file);

    auto start = std::chrono::steady_clock::now();
    double cycles = 0, seconds = 0;
    for (; seconds < atof(arguments[3]); cycles += inputs.size()) {
        run();
        seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    printf("%f\n", cycles / seconds);
}
