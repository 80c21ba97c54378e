// One layer of the small transformer chip as its RTL, in Verilator. verilator.mk builds it into a library.
//
// One Verilated object serves every data set. A data set's state is that object as Verilator saves it, so it is plain
// bytes, which checkpoints can hold.
#include <cstring>
#include <string>
#include <vector>

#include "Vexpert_layer.h"
#include "ports.h"
#include "verilated_save.h"
#include "verilated_syms.h"

namespace {

struct Saver : VerilatedSerialize {
    std::vector<uint8_t> bytes;

    void flush() override {
        bytes.insert(bytes.end(), m_bufp, m_cp);
        m_cp = m_bufp;
    }
    void save(Vexpert_layer &rtl) {
        bytes.clear();
        *this << rtl;
        flush();
    }
};

struct Restorer : VerilatedDeserialize {
    void fill() override {}  // it reads in place
    void restore(Vexpert_layer &rtl, uint8_t *bytes, size_t size) {
        m_cp = bytes;
        m_endp = bytes + size;
        *this >> rtl;
    }
};

struct Simulator {
    VerilatedContext context;
    Vexpert_layer *rtl;
    Saver saver;
    Restorer restorer;
    std::vector<uint8_t> initial;
    std::vector<VerilatedVar *> weights;

    Simulator() {
        context.threads(1);
        rtl = new Vexpert_layer(&context);
        rtl->eval();
        saver.save(*rtl);
        initial = saver.bytes;
        while (const VerilatedScope *stage = context.scopeFind(stage_name(weights.size()).c_str()))
            weights.push_back(stage->varFind("weights"));
    }
    static std::string stage_name(size_t expert) {
        return "TOP.expert_layer.expert[" + std::to_string(expert) + "].stage";
    }
};

Simulator &simulator() {
    static Simulator *only = new Simulator;
    return *only;
}

// The state is a byte that says whether there has been a tick, and then the saved object.
uint8_t *state_of(const gatec_instance *instance) { return static_cast<uint8_t *>(instance->state); }

// Bring the object to this data set's state, weights and inputs, with the clock low.
Vexpert_layer &settle(const gatec_instance *instance) {
    Simulator &sim = simulator();
    uint8_t *state = state_of(instance);
    sim.restorer.restore(*sim.rtl, state[0] ? state + 1 : sim.initial.data(), sim.initial.size());
    for (size_t expert = 0; expert < sim.weights.size(); expert++)
        memcpy(sim.weights[expert]->datap(), instance->memories[expert].words, sim.weights[expert]->totalSize());
    sim.rtl->clk = 0;
    sim.rtl->rst = *instance->ports[RST].words;
    sim.rtl->start = *instance->ports[START].words;
    sim.rtl->token = *instance->ports[TOKEN].words;
    sim.rtl->eval();
    return *sim.rtl;
}

const char *evaluate(const gatec_instance *instance) {
    Vexpert_layer &rtl = settle(instance);
    *instance->ports[DONE].words = rtl.done;
    *instance->ports[RESULT].words = rtl.result;
    *instance->ports[CHOICE].words = rtl.choice;
    *instance->ports[CHECKSUM].words = rtl.checksum;
    return nullptr;
}

const char *tick(const gatec_instance *instance) {
    Vexpert_layer &rtl = settle(instance);
    rtl.clk = 1;
    rtl.eval();
    Saver &saver = simulator().saver;
    saver.save(rtl);
    if (saver.bytes.size() != simulator().initial.size()) return "the saved RTL has changed its size";
    state_of(instance)[0] = 1;
    memcpy(state_of(instance) + 1, saver.bytes.data(), saver.bytes.size());
    return nullptr;
}

const char *fit(const gatec_instance *shape, size_t *state_size) {
    Simulator &sim = simulator();
    if (shape->memory_count != sim.weights.size()) return "the library was built for another number of EXPERTS";
    for (size_t expert = 0; expert < sim.weights.size(); expert++)
        if (shape->memories[expert].width * shape->memories[expert].depth != 8 * sim.weights[expert]->totalSize())
            return "the library was built for the small stage, and the weights have another size";
    *state_size = 1 + sim.initial.size();
    return nullptr;
}

}  // namespace

const struct gatec_model gatec_model = {GATEC_MODEL_VERSION, ports, 0, evaluate, tick, fit};
