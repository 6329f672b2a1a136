// Applies what ebm found. It replaces only Ghidra's defaults, and what an earlier run set. Save it as EbmNames.java.
// @category ebm

import ghidra.app.cmd.disassemble.ArmDisassembleCommand;
import ghidra.app.cmd.function.ApplyFunctionSignatureCmd;
import ghidra.app.cmd.function.FunctionRenameOption;
import ghidra.app.cmd.label.DemanglerCmd;
import ghidra.app.script.GhidraScript;
import ghidra.app.util.cparser.C.CParser;
import ghidra.program.model.address.Address;
import ghidra.program.model.data.DataType;
import ghidra.program.model.data.DataTypeConflictHandler;
import ghidra.program.model.data.DataTypeManager;
import ghidra.program.model.data.DataUtilities;
import ghidra.program.model.data.FunctionDefinition;
import ghidra.program.model.data.FunctionDefinitionDataType;
import ghidra.program.model.data.StandAloneDataTypeManager;
import ghidra.program.model.data.TypeDef;
import ghidra.program.model.listing.Data;
import ghidra.program.model.listing.Function;
import ghidra.program.model.listing.FunctionTag;
import ghidra.program.model.symbol.SourceType;
import ghidra.program.model.symbol.Symbol;
import ghidra.program.model.symbol.SymbolUtilities;
import ghidra.program.model.util.PropertyMapManager;
import ghidra.program.model.util.StringPropertyMap;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongFunction;

public class EbmNames extends GhidraScript {
    private static final int SAMPLE_SIZE = 256;
    /** Ghidra's loaders make these up, but mark them as imported. */
    private static final String MADE_UP = "entry|Ordinal_\\d+|_(INIT|FINI|PREINIT)_\\d+|_DT_(INIT|FINI)";

    /**
     * mode is t for Thumb, a for ARM, - for other code, v for a variable, and h for a line of types. code is the
     * function's first bytes, or empty if loading may change them. The first line of the note is the tag.
     */
    private record Row(long offset, char mode, byte[] code, String name, String declaration, String note) {}

    /** The program keeps what each run set, as Ghidra then showed it. Whatever differs is the analyst's. */
    private StringPropertyMap givenNames, shownNames, shownTypes, notes;
    private CParser parser;

    @Override
    public void run() throws Exception {
        List<Row> lines = readTable(), rows = lines.stream().filter(row -> row.mode != 'h').toList();
        LongFunction<Address> place = choosePlacement(rows);
        if (place == null) {
            printerr("ebm: named nothing, as this is not the code that was matched");
            return;
        }
        givenNames = records("ebm given");
        shownNames = records("ebm name");
        shownTypes = records("ebm type");
        notes = records("ebm note");
        // Types reach the program only as they are applied, so none of its own is replaced.
        StandAloneDataTypeManager types =
            new StandAloneDataTypeManager("ebm", currentProgram.getDataTypeManager().getDataOrganization());
        int transaction = types.startTransaction("ebm");
        try {
            defineTypes(types, lines);
            takeBack(place, rows);
            applyAll(place, rows);
        } finally {
            types.endTransaction(transaction, true);
            types.close();
        }
    }

    private static String decode(String word) {
        return word.equals("+") ? "" : URLDecoder.decode(word, StandardCharsets.UTF_8);
    }

    private static List<Row> readTable() {
        List<Row> rows = new ArrayList<>();
        for (String line : String.join("", TABLE).lines().toList()) {
            String[] words = line.split(" ");
            byte[] code = words[2].equals("-") ? new byte[0] : HexFormat.of().parseHex(words[2]);
            rows.add(new Row(Long.parseUnsignedLong(words[0], 16), words[1].charAt(0), code, decode(words[3]),
                             decode(words[5]), decode(words[6])));
        }
        return rows;
    }

    /** A raw image has no base but its address, and Ghidra gives an object's sections addresses of its own. */
    private List<LongFunction<Address>> placements() {
        if (IS_OBJECT) return List.of(offset -> currentProgram.getMemory().locateAddressesForFileOffset(offset).get(0));
        return List.of(offset -> currentProgram.getImageBase().add(offset),
                       offset -> toAddr(BASE + offset),
                       offset -> currentProgram.getMinAddress().add(offset));
    }

    /** The one under which most functions start with the right bytes, or null if a quarter of them never do. */
    private LongFunction<Address> choosePlacement(List<Row> rows) {
        List<Row> sample = new ArrayList<>();
        for (int i = 0; i < rows.size(); i += 1 + rows.size() / SAMPLE_SIZE)
            if (rows.get(i).code.length > 0) sample.add(rows.get(i));
        LongFunction<Address> best = null;
        long most = -1;
        for (LongFunction<Address> place : placements()) {
            long count = sample.stream().filter(row -> fits(place, row)).count();
            if (count <= most) continue;
            best = place;
            most = count;
        }
        return most * 4 >= sample.size() * 3L ? best : null;
    }

    private boolean fits(LongFunction<Address> place, Row row) {
        try {
            Address address = place.apply(row.offset);
            return row.code.length == 0 || Arrays.equals(getBytes(address, row.code.length), row.code);
        } catch (Exception outsideMemory) {
            return false;
        }
    }

    private StringPropertyMap records(String name) throws Exception {
        PropertyMapManager maps = currentProgram.getUsrPropertyManager();
        StringPropertyMap found = maps.getStringPropertyMap(name);
        return found != null ? found : maps.createStringPropertyMap(name);
    }

    private void defineTypes(DataTypeManager types, List<Row> lines) {
        StringBuilder header = new StringBuilder();
        for (Row row : lines)
            if (row.mode == 'h') header.append(row.declaration).append('\n');
        parser = new CParser(types, true, new DataTypeManager[0]);
        try {
            if (header.length() > 0) parser.parse(header.toString());
        } catch (Exception problem) {
            printerr("ebm: left out some types: " + problem.getMessage());
        }
    }

    /** Frees each name of an earlier run that now belongs elsewhere. */
    private void takeBack(LongFunction<Address> place, List<Row> rows) throws Exception {
        Map<String, Set<Address>> homes = new HashMap<>();
        for (Row row : rows)
            if (fits(place, row)) homes.computeIfAbsent(row.name, name -> new HashSet<>()).add(place.apply(row.offset));
        List<Address> earlier = new ArrayList<>();
        for (Address address : givenNames.getPropertyIterator()) earlier.add(address);
        for (Address address : earlier) {
            Set<Address> home = homes.get(givenNames.getString(address));
            if (home == null || home.contains(address) || !isOurs(nameAt(address), shownNames, address)) continue;
            clearName(address);
            setType(address, "");
            setNote(address, "");
        }
    }

    private void applyAll(LongFunction<Address> place, List<Row> rows) {
        Map<String, Integer> done = new HashMap<>(Map.of("named", 0, "kept", 0, "skipped", 0, "labelled", 0));
        for (Row row : rows) {
            if (monitor.isCancelled()) break;
            String outcome = "skipped";
            try {
                if (!fits(place, row)) throw new IllegalStateException("the code is not what was matched");
                outcome = apply(place.apply(row.offset), row);
            } catch (Exception problem) {
                printerr("ebm: skipped " + row.name + ": " + problem.getMessage());
            }
            done.merge(outcome, 1, Integer::sum);
        }
        println("ebm: named " + done.get("named") + ", kept " + done.get("kept") + ", skipped " + done.get("skipped"));
        if (done.get("labelled") > 0)
            println("ebm: only labelled " + done.get("labelled") + ", where the tool makes no function");
    }

    private String apply(Address address, Row row) throws Exception {
        boolean isOurs = isOurs(nameAt(address), shownNames, address);
        if (!isOurs && !nameAt(address).equals(row.name)) return "kept";
        if (row.mode != 'v' && getFunctionAt(address) == null) {
            if (row.mode == '-') disassemble(address);
            else new ArmDisassembleCommand(address, null, row.mode == 't').applyTo(currentProgram, monitor);
            createFunction(address, null);
        }
        boolean isWhole = row.mode == 'v' || getFunctionAt(address) != null;
        if (isOurs) setName(address, row.name);
        if (isWhole) setType(address, row.declaration);
        setNote(address, row.note);
        return !isOurs ? "kept" : isWhole ? "named" : "labelled";
    }

    private static boolean isOurs(String shown, StringPropertyMap records, Address address) {
        return shown.isEmpty() || shown.equals(records.getString(address));
    }

    /** Empty for a default. */
    private String nameAt(Address address) {
        Symbol symbol = getSymbolAt(address);
        if (symbol == null || symbol.getSource() == SourceType.DEFAULT) return "";
        return symbol.getSource() != SourceType.USER_DEFINED && symbol.getName().matches(MADE_UP) ? "" : symbol.getName(true);
    }

    /** Demangling leaves the mangled name as a second label. */
    private void clearName(Address address) throws Exception {
        String given = givenNames.getString(address);
        if (given == null) return;
        Function function = getFunctionAt(address);
        if (function != null)
            function.getSymbol().setNameAndNamespace("", currentProgram.getGlobalNamespace(), SourceType.DEFAULT);
        else if (!nameAt(address).isEmpty()) getSymbolAt(address).delete();
        removeSymbol(address, SymbolUtilities.replaceInvalidChars(given, true));
        givenNames.remove(address);
    }

    private void setName(Address address, String given) throws Exception {
        if (given.equals(givenNames.getString(address)) && !nameAt(address).isEmpty()) return;
        clearName(address);
        String name = SymbolUtilities.replaceInvalidChars(given, true);
        Function function = getFunctionAt(address);
        String before = function == null ? "" : function.getSymbol().getName();
        if (function != null) function.setName(name, SourceType.IMPORTED);
        else createLabel(address, name, true, SourceType.IMPORTED);
        // Other programs find an export by this.
        if (before.startsWith("Ordinal_")) createLabel(address, before, false, SourceType.IMPORTED);
        if (name.matches("(_Z|_R|\\?).*")) new DemanglerCmd(address, name).applyTo(currentProgram, monitor);
        givenNames.add(address, given);
        shownNames.add(address, nameAt(address));
    }

    /** Empty for a default, and for a prototype that analysis has guessed. */
    private String typeAt(Address address) {
        Function function = getFunctionAt(address);
        if (function != null) {
            SourceType source = function.getSignatureSource();
            if (source == SourceType.DEFAULT || source == SourceType.ANALYSIS) return "";
            return function.getPrototypeString(true, false).replace(function.getSymbol().getName() + "(", "(");
        }
        Data data = getDataAt(address);
        String name = data == null ? "" : data.getDataType().getName();
        return name.matches("undefined.*|pointer") ? "" : name;
    }

    private void setType(Address address, String declaration) {
        String present = typeAt(address);
        if (!isOurs(present, shownTypes, address) || (present.isEmpty() && declaration.isEmpty())) return;
        try {
            if (getFunctionAt(address) != null) setPrototype(address, declaration);
            else setData(address, declaration, !present.isEmpty());
            shownTypes.add(address, typeAt(address));
        } catch (Exception problem) {
            printerr("ebm: left out the type " + declaration + ": " + problem.getMessage());
        }
    }

    private void setPrototype(Address address, String declaration) throws Exception {
        DataType made = declaration.isEmpty() ? new FunctionDefinitionDataType("none") : parser.parse(declaration + ";");
        ApplyFunctionSignatureCmd command = new ApplyFunctionSignatureCmd(
            address, (FunctionDefinition) made, SourceType.IMPORTED, true, false,
            DataTypeConflictHandler.REPLACE_EMPTY_STRUCTS_OR_RENAME_AND_ADD_HANDLER, FunctionRenameOption.NO_CHANGE);
        if (!command.applyTo(currentProgram, monitor)) throw new IllegalStateException(command.getStatusMsg());
        if (declaration.isEmpty()) getFunctionAt(address).setSignatureSource(SourceType.DEFAULT);
    }

    /** Ghidra refuses it if it would cover data that somebody has defined. */
    private void setData(Address address, String declaration, boolean replaces) throws Exception {
        if (replaces) clearListing(address);
        if (declaration.isEmpty()) return;
        DataType made = ((TypeDef) parser.parse("typedef " + declaration + ";")).getDataType();
        DataUtilities.createData(currentProgram, address, made, -1,
                                 DataUtilities.ClearDataMode.CLEAR_ALL_DEFAULT_CONFLICT_DATA);
    }

    /** The analyst's part of a comment stays. A function's tag leaves the confidence out, so that tags are few. */
    private void setNote(Address address, String note) {
        String present = getPlateComment(address), earlier = notes.getString(address);
        String own = present == null ? "" : earlier == null ? present : present.replace(earlier, "");
        String text = (own.strip() + "\n" + note).strip();
        setPlateComment(address, text.isEmpty() ? null : text);
        notes.add(address, note);
        Function function = getFunctionAt(address);
        if (function == null) return;
        for (FunctionTag tag : new ArrayList<>(function.getTags()))
            if (tag.getName().startsWith("ebm: ")) function.removeTag(tag.getName());
        if (!note.isEmpty()) function.addTag(note.split(", confidence |\n")[0]);
    }
}
