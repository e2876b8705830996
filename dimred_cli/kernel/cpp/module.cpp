// The Python module, on the stable ABI. `_compiled.pyi` describes its functions.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <memory>
#include <new>

#include "table.hpp"
#if defined(DIMRED_HAS_TO_CHARS)
#include "writing.hpp"
#endif

namespace {

// Python has an exception to raise.
struct Raised {};

struct Release {
    void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

Owned owned(PyObject* object) {
    if (!object) throw Raised();
    return Owned(object);
}

// Other threads run while one of these lives, except during a call of `with_gil`.
class WithoutGil {
    PyThreadState* state = PyEval_SaveThread();

  public:
    ~WithoutGil() { PyEval_RestoreThread(state); }

    template <class Work>
    auto with_gil(Work work) {
        struct Held {
            PyThreadState*& state;
            ~Held() { state = PyEval_SaveThread(); }
        } held{state};
        PyEval_RestoreThread(state);
        return work();
    }
};

struct Buffer : Py_buffer {
    Buffer() : Py_buffer() {}
    ~Buffer() { PyBuffer_Release(this); }
};

std::vector<size_t> positions_in(PyObject* tuple, size_t width) {
    std::vector<size_t> positions;
    for (Py_ssize_t at = 0; at < PyTuple_Size(tuple); at++) {
        positions.push_back(PyLong_AsSize_t(PyTuple_GetItem(tuple, at)));
        if (positions.back() >= width) {
            PyErr_SetString(PyExc_ValueError, "A column is outside the row.");
            throw Raised();
        }
    }
    return positions;
}

std::vector<std::string> strings_in(PyObject* tuple) {
    std::vector<std::string> strings;
    for (Py_ssize_t at = 0; at < PyTuple_Size(tuple); at++) {
        char* data;
        Py_ssize_t size;
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, at), &data, &size) < 0) throw Raised();
        strings.emplace_back(data, size_t(size));
    }
    return strings;
}

Owned as_buffers(const dimred::Strings& strings) {
    const char* offsets = reinterpret_cast<const char*>(strings.offsets.data());
    Py_ssize_t offset_bytes = Py_ssize_t(strings.offsets.size() * sizeof(int32_t));
    return owned(Py_BuildValue("y#y#", offsets, offset_bytes, strings.data.data(), Py_ssize_t(strings.data.size())));
}

Owned as_bytes(const std::vector<dimred::Totals>& totals) {
    Py_ssize_t size = Py_ssize_t(totals.size() * sizeof(dimred::Totals));
    return owned(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(totals.data()), size));
}

PyObject* read_table(PyObject* arguments) {
    dimred::Format format;
    Py_ssize_t size, block_size, width, named, suspicious;
    PyObject *read_into, *new_matrix, *missing, *numbers, *texts;
    if (!PyArg_ParseTuple(
            arguments, "OnOnccnnnO!O!O!", &read_into, &size, &new_matrix, &block_size, &format.delimiter, &format.mark,
            &width, &named, &suspicious, &PyTuple_Type, &missing, &PyTuple_Type, &numbers, &PyTuple_Type, &texts
        )) {
        return nullptr;
    }
    format.width = size_t(width);
    format.named = size_t(named);
    format.suspicious_delimiters = size_t(suspicious);
    format.missing = strings_in(missing);
    format.numbers = positions_in(numbers, format.width);
    format.texts = positions_in(texts, format.width);

    dimred::Table table(format, dimred::best_instructions());
    Owned matrix, outgrown;
    bool is_read = [&] {
        WithoutGil released;
        auto read = [&](char* block, size_t wanted) {
            return released.with_gil([&] {
                Owned view = owned(PyMemoryView_FromMemory(block, Py_ssize_t(wanted), PyBUF_WRITE));
                return PyLong_AsSize_t(owned(PyObject_CallFunctionObjArgs(read_into, view.get(), nullptr)).get());
            });
        };
        auto allocate = [&](size_t rows) {
            return released.with_gil([&] {
                outgrown = std::move(matrix);
                matrix = owned(PyObject_CallFunction(new_matrix, "n", Py_ssize_t(rows)));
                Buffer buffer;
                if (PyObject_GetBuffer(matrix.get(), &buffer, PyBUF_F_CONTIGUOUS | PyBUF_WRITABLE) < 0) throw Raised();
                return static_cast<double*>(buffer.buf);
            });
        };
        return table.sweep(read, size_t(size), size_t(block_size), allocate);
    }();
    if (!is_read) Py_RETURN_NONE;

    Owned columns = owned(PyList_New(0));
    for (const dimred::Strings& column : table.texts) {
        if (PyList_Append(columns.get(), as_buffers(column).get()) < 0) return nullptr;
    }
    const std::string& non_ascii = table.fields.non_ascii;
    return Py_BuildValue(
        "nOOOy#", Py_ssize_t(table.rows), matrix.get(), as_bytes(table.totals).get(), columns.get(), non_ascii.data(),
        Py_ssize_t(non_ascii.size())
    );
}

PyObject* column_totals(PyObject* arguments) {
    PyObject* matrix;
    Buffer buffer;
    if (!PyArg_ParseTuple(arguments, "O", &matrix) || PyObject_GetBuffer(matrix, &buffer, PyBUF_RECORDS_RO) < 0) {
        return nullptr;
    }
    bool has_columns = buffer.ndim == 2 && std::string_view(buffer.format) == "d" && buffer.strides[0] == sizeof(double);
    if (!has_columns) Py_RETURN_NONE;
    std::vector<dimred::Totals> totals(size_t(buffer.shape[1]));
    {
        WithoutGil released;
        const char* column = static_cast<const char*>(buffer.buf);
        for (dimred::Totals& own : totals) {
            dimred::with_vectors(dimred::best_instructions(), [&](auto vectors) {
                return add_to_totals(vectors, reinterpret_cast<const double*>(column), size_t(buffer.shape[0]), own);
            });
            column += buffer.strides[1];
        }
    }
    return as_bytes(totals).release();
}

PyObject* write_numbers(PyObject* arguments) {
    Buffer buffer;
    if (!PyArg_ParseTuple(arguments, "y*", static_cast<Py_buffer*>(&buffer))) return nullptr;
#if defined(DIMRED_HAS_TO_CHARS)
    const char* bytes = static_cast<const char*>(buffer.buf);
    size_t count = size_t(buffer.len) / sizeof(double);
    if (count > INT32_MAX / dimred::LONGEST_NUMBER) Py_RETURN_NONE;
    dimred::Strings strings;
    {
        WithoutGil released;
        strings.offsets.reserve(count + 1);
        strings.data.resize(count * dimred::LONGEST_NUMBER);
        char* end = strings.data.data();
        for (size_t at = 0; at < count; at++) {
            double value;
            std::memcpy(&value, bytes + at * sizeof value, sizeof value);
            if (std::isfinite(value)) end = dimred::write_number(value, end);
            strings.offsets.push_back(int32_t(end - strings.data.data()));
        }
        strings.data.resize(size_t(strings.offsets.back()));
    }
    return as_buffers(strings).release();
#else
    Py_RETURN_NONE;
#endif
}

// No exception of C++ may reach Python.
template <PyObject* (*function)(PyObject*)>
PyObject* guarded(PyObject*, PyObject* arguments) {
    try {
        return function(arguments);
    } catch (const Raised&) {
        return nullptr;
    } catch (const std::exception&) {
        return PyErr_NoMemory();
    }
}

PyMethodDef functions[] = {
    {"read_table", guarded<read_table>, METH_VARARGS, nullptr},
    {"column_totals", guarded<column_totals>, METH_VARARGS, nullptr},
    {"write_numbers", guarded<write_numbers>, METH_VARARGS, nullptr},
    {nullptr, nullptr, 0, nullptr},
};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_compiled", nullptr, -1, functions};

}  // namespace

PyMODINIT_FUNC PyInit__compiled() {
    PyObject* module = PyModule_Create(&definition);
    const char* vectors = dimred::name_of(dimred::best_instructions());
    if (module && PyModule_AddStringConstant(module, "VECTORS", vectors) < 0) Py_CLEAR(module);
    return module;
}
